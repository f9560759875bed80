// The CPU as a device: its description, and copying.
#include "backends/backend.hpp"

#include <unistd.h>

#include <cstring>
#include <string>

#include "backends/cpu/memory.hpp"
#include "backends/cpu/queue.hpp"

namespace nearmost {
namespace cpu {
namespace {

class Moment final : public Mark {
 public:
  bool is_done() const override { return true; }
  void wait() const override {}
  double seconds_since(const Mark& earlier) const override {
    return std::chrono::duration<double>(time_ - static_cast<const Moment&>(earlier).time_).count();
  }

 private:
  std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const Target& target) : target_(target) {}

  std::string name() const override { return "cpu"; }
  std::string variant() const override { return target_.name; }
  Memory memory() const override { return Memory::host(); }

  Traits traits() const override {
    const int threads = thread_count();
    return {
        .code_padding = target_.int8->code_padding,
        .query_padding = std::lcm(target_.int8->query_padding, target_.narrow_int8->query_padding),
        .batch_queries = 1536,
        // Less than the pool caches, so that its pages stay.
        .scratch_bytes = pool().scratch_bytes(int64_t{192} << 20),
        .round_cost = 100,
        .encode_cost = 20,
        .small_job = 50'000,
        .sieve_rate = target_.sieve_rate * threads,
        .total_bytes = total_bytes_,
        .few_rows = 4,
        .row_piece = 65536,
        .tiles_take_any_strides = true,
        .uncrowded_sums = 0,
        .listing_cost = 1,
        .memory_queries = 16,
        .partition_rows = 4096,
        .walkers = threads,
        .most_breadth = 1,
        .walk_rate = 1e10,
        .widest_tree = kWidestTree,
        .widest_unpadded = target_.widest_narrow(),
        .rough_centres = 16,
        .few_bit_rows = 4,
        // `scan` takes its limit from one panel of rows, which is shorter in narrower vectors.
        .self_limited_neighbors = target_.vectors == Vectors::avx512 ? 16 : 3,
        .survivor_rows = target_.survivor_rows,
        // A kernel that takes many rows at a time needs more centres to repay gathering them.
        .centre_group =
            std::max(target_.int8->panel_rows, 16) * divide_up(target_.int8->code_padding, 16)};
  }

  Rates rates() const override {
    // Speed grows as this power of the threads, and each step pays for waking them all.
    constexpr double kScaling = 0.76;
    const double threads = thread_count();
    const auto with = [&](double speed, double step) {
      const double vectors = std::min(target_.sieve_rate / 1e11, 1.0) * speed;
      return Work{.steps = step,
                  .streamed = 1.9e-10 / speed,
                  .encoded = 2.3e-9 / speed,
                  .sieved = 0.77 / (target_.sieve_rate * speed),
                  .multiplied = 2.6e-11 / vectors,
                  .measured = 3.3e-10 / vectors,
                  .ranked = 2.8e-7 / speed};
    };
    return {with(std::pow(threads, kScaling), 6.3e-6 * threads), with(1, 2.2e-6)};
  }

  DeviceInfo info() const override {
    DeviceInfo info;
    info.name = info.backend = "cpu";
    info.vendor = system_fact("/proc/cpuinfo", "vendor_id");
    info.model = system_fact("/proc/cpuinfo", "model name");
    info.compute_units = thread_count();
    info.total_memory = total_bytes_;
    info.free_memory = available_bytes();
    info.features = {"f64", "f16", "int8", "unified_memory"};
    return info;
  }

  std::unique_ptr<Queue> open(const CudaStream& /*stream*/, Checkpoint checkpoint) override {
    return std::make_unique<CpuQueue>(target_, std::move(checkpoint));
  }

  MemoryPool& pool() const override { return host_pool(); }
  std::shared_ptr<void> make_stream() override { return nullptr; }
  void synchronize() override {}

  std::shared_ptr<Program> compile(std::string_view /*source*/, std::string_view /*name*/,
                                   const std::vector<std::string>& /*options*/) override {
    throw DeviceError("the CPU has no language for kernels; compile them for a GPU");
  }
  std::span<const BuiltIn> built_in() const override { return built_in_cpu(); }

 private:
  Target target_;
  int64_t total_bytes_ = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
};

}  // namespace

Buffer CpuQueue::allocate(int64_t bytes, Use use) {
  return host_pool().allocate(bytes, use, nullptr);
}

void CpuQueue::copy(void* to, const void* from, int64_t bytes) {
  parallel(bytes, 0.1, [&](int64_t begin, int64_t end) {
    std::memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin,
                end - begin);
  });
}

std::shared_ptr<Mark> CpuQueue::mark() { return std::make_shared<Moment>(); }

void CpuQueue::fill(void* to, uint8_t value, int64_t bytes) {
  if (bytes > 0) std::memset(to, value, bytes);
}

}  // namespace cpu

Discovery discover_cpu() {
  Discovery found;
  for (const auto& target : cpu::supported_targets()) {
    found.backends.push_back(std::make_unique<cpu::CpuBackend>(target));
  }
  return found;
}

}  // namespace nearmost
