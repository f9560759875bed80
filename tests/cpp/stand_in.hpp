// The CPU dressed as a GPU: it has memory of its own, claims to be fast, and fails when told to.
#pragma once

#include <gtest/gtest.h>

#include "backends/cpu/memory.hpp"
#include "runtime/devices.hpp"

namespace nearmost::test {

struct Script {
  int64_t calls = 0;    ///< of primitives, so far
  int64_t fail_at = 0;  ///< the call that fails, from 1
  bool stays_failed = false;
  bool runs_out_of_memory = false;  ///< in place of failing, and only allocations count
  int64_t room = int64_t{1} << 40;  ///< the device's memory, less what others use

  bool is_due() {
    ++calls;
    return calls == fail_at || (stays_failed && fail_at > 0 && calls > fail_at);
  }

  void step() {
    if (!runs_out_of_memory && is_due()) throw DeviceError("the stand-in failed");
  }
};

class StandInHeap final : public cpu::HostHeap {
 public:
  explicit StandInHeap(Script& script) : script_(script) {}

  void* allocate(const Block& wanted) override {
    script_.step();
    if (script_.runs_out_of_memory && script_.is_due()) return nullptr;
    void* data = HostHeap::allocate(wanted);
    if (free_bytes() >= 0) return data;
    release({data, wanted.bytes, wanted.use});
    return nullptr;
  }

  int64_t free_bytes() override { return script_.room - held_bytes(); }

 private:
  Script& script_;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a name and lists
#define NEARMOST_FORWARD(name, parameters, arguments) \
  void name parameters override {                     \
    script_.step();                                   \
    inner_->name arguments;                           \
  }
#define NEARMOST_FORWARD_1(name, A) NEARMOST_FORWARD(name, (const A& a), (a))
#define NEARMOST_FORWARD_2(name, A, B) NEARMOST_FORWARD(name, (const A& a, B b), (a, b))
#define NEARMOST_FORWARD_3(name, A, B, C) NEARMOST_FORWARD(name, (const A& a, B b, C c), (a, b, c))
// NOLINTEND(bugprone-macro-parentheses)

class StandInQueue final : public Queue {
 public:
  StandInQueue(std::unique_ptr<Queue> inner, MemoryPool& pool, Script& script)
      : inner_(std::move(inner)), pool_(pool), script_(script) {}

  Buffer allocate(int64_t bytes, Use use) override { return pool_.allocate(bytes, use, nullptr); }
  std::shared_ptr<Mark> mark() override { return inner_->mark(); }
  std::function<double()> stop_clock() override { return {}; }

  NEARMOST_FORWARD(copy, (void* to, const void* from, int64_t bytes), (to, from, bytes))
  NEARMOST_FORWARD(fill, (void* to, uint8_t value, int64_t bytes), (to, value, bytes))
  NEARMOST_FORWARD(wait, (), ())
  NEARMOST_FORWARD(start_clock, (), ())
  NEARMOST_FORWARD(sort, (uint64_t* keys, uint32_t* order, int64_t count), (keys, order, count))
  NEARMOST_FORWARD(measure_pairs, (const Pairs& a, Formula b, double c, Scope d), (a, b, c, d))
  NEARMOST_FORWARD_1(wait_for, Mark)
  NEARMOST_FORWARD_1(convert, Conversion)
  NEARMOST_FORWARD_1(scatter, Scatter)
  NEARMOST_FORWARD_1(map_elements, ElementMap)
  NEARMOST_FORWARD_1(map_rows, RowMap)
  NEARMOST_FORWARD_1(pool, Pooling)
  NEARMOST_FORWARD_1(group_best, GroupBest)
  NEARMOST_FORWARD_1(top, Top)
  NEARMOST_FORWARD_1(inspect, Inspection)
  NEARMOST_FORWARD_1(mirror, Matrix)
  NEARMOST_FORWARD_1(select, Batch)
  NEARMOST_FORWARD_1(merge, Merging)
  NEARMOST_FORWARD_1(count_hits, HitCount)
  NEARMOST_FORWARD_1(move_hits, HitMove)
  NEARMOST_FORWARD_1(encode_points, Points)
  NEARMOST_FORWARD_1(tally, Tally)
  NEARMOST_FORWARD_1(update_centres, CentreUpdate)
  NEARMOST_FORWARD_1(pick, Picking)
  NEARMOST_FORWARD_1(link, Linking)
  NEARMOST_FORWARD_1(relink, Relinking)
  NEARMOST_FORWARD_2(survey, SegmentView, const Survey&)
  NEARMOST_FORWARD_2(encode_queries, Frame, const Batch&)
  NEARMOST_FORWARD_2(sift, Batch, const Sift&)
  NEARMOST_FORWARD_2(report, Batch, const Report&)
  NEARMOST_FORWARD_2(assign, Assignment, const Stint&)
  NEARMOST_FORWARD_2(screen, Assignment, const float*)
  NEARMOST_FORWARD_2(measure_labels, Assignment, const Residuals&)
  NEARMOST_FORWARD_2(add_up, Costs, double*)
  NEARMOST_FORWARD_2(encode_nodes, NodeCodes, const Side&)
  NEARMOST_FORWARD_2(walk, Walk, const Batch&)
  NEARMOST_FORWARD_3(pairwise, Pairs, const Method&, Scope)
  NEARMOST_FORWARD_3(encode, SegmentView, const Survey&, TileOrder)
  NEARMOST_FORWARD_3(sieve, SegmentView, const Batch&, TileRange)
  NEARMOST_FORWARD_3(shortlist, SegmentView, const Batch&, Shortlisting)
  NEARMOST_FORWARD_3(scan, SegmentView, const Batch&, TileRange)
  NEARMOST_FORWARD_3(measure, SegmentView, const Batch&, RowChoice)
  NEARMOST_FORWARD_3(fingerprint, Matrix, bool, uint64_t*)

 private:
  std::unique_ptr<Queue> inner_;
  MemoryPool& pool_;
  Script& script_;
};

/// Its one kernel keeps the words that it was launched with.
class StandInProgram final : public Program {
 public:
  static inline std::vector<uint64_t> launched;

  const Signature& signature() const override { return signature_; }
  void launch(std::span<uint64_t> words, std::span<const int64_t> /*sizes*/,
              const LaunchAxes& /*grid*/, const LaunchAxes& /*block*/, int64_t /*shared*/,
              const CudaStream& /*stream*/) const override {
    launched.assign(words.begin(), words.end());
  }

 private:
  Signature signature_{{{"float*", true, DType::float32},
                        {"float", false, DType::float32},
                        {"short", false, DType::int16}},
                       {1000, 10, 10},
                       {64, 64, 4},
                       64,
                       1024};
};

class StandIn final : public Backend {
 public:
  explicit StandIn(int index) : index_(index) {}

  Script script;
  Rates claimed{.together = {.sieved = 1e-30, .multiplied = 1e-30}, .link = 1e30};
  int64_t total_bytes = int64_t{1} << 32;
  int compiled = 0;

  std::string name() const override { return "cuda:" + std::to_string(index_); }
  std::string variant() const override { return "stand_in"; }
  Memory memory() const override { return Memory::cuda(index_); }
  Rates rates() const override { return claimed; }
  MemoryPool& pool() const override { return pool_; }
  std::shared_ptr<void> make_stream() override { return nullptr; }
  void synchronize() override {}
  std::span<const BuiltIn> built_in() const override { return {}; }

  Traits traits() const override {
    Traits traits = cpu_.traits();
    traits.total_bytes = total_bytes;
    traits.widest_tree = 0;
    traits.scratch_bytes = pool_.scratch_bytes(traits.scratch_bytes);
    return traits;
  }

  DeviceInfo info() const override {
    DeviceInfo info;
    info.name = name();
    return info;
  }

  std::unique_ptr<Queue> open(const CudaStream& stream, Checkpoint checkpoint) override {
    return std::make_unique<StandInQueue>(cpu_.open(stream, std::move(checkpoint)), pool_, script);
  }

  std::shared_ptr<Program> compile(std::string_view /*source*/, std::string_view /*name*/,
                                   const std::vector<std::string>& /*options*/) override {
    ++compiled;
    return std::make_shared<StandInProgram>();
  }

 private:
  int index_;
  Backend& cpu_ = backend_of(Memory::host());
  mutable MemoryPool pool_{name(), std::make_unique<StandInHeap>(script), int64_t{1} << 30};
};

/// A machine with two of them.
class WithStandIns : public testing::Test {
 protected:
  StandIn& add(int index) {
    return static_cast<StandIn&>(*found_.backends.emplace_back(std::make_unique<StandIn>(index)));
  }

  Discovery found_;
  StandIn& gpu_ = add(70);
  StandIn& other_ = add(71);
  StandInGpus in_place_{found_};
};

}  // namespace nearmost::test
