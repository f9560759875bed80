// One call's work on an OpenCL or WebGPU device. Each primitive is defined, below its kernels, in
// the file of its name.
#pragma once

#include <array>

#include "backends/backend.hpp"
#include "backends/portable/gpu.hpp"
#include "backends/portable/intrinsics.hpp"

/// A kernel of this file, for `launch`.
#define KERNEL(name) \
  Kernel<decltype(name)> { __FILE_NAME__, #name }

namespace nearmost::portable {

inline constexpr int kUsualThreads = 128;
/// The longest piece of a row that one group holds in its registers.
inline constexpr int kRowPiece = 16 * kMostThreads;

template <class Signature>
struct Kernel {
  std::string_view file;
  std::string_view name;
};

struct Grid {
  int64_t groups;
  int threads;
  double work = 0;  ///< as Launcher takes it, where the caller's own pacing does not bound it

  /// For a pass in float64 over so many values, which most GPUs take far longer over.
  Grid over(int64_t rows, int64_t width, Metric metric = Metric::euclidean) const {
    const double each = metric == Metric::minkowski ? 2000 : 200;
    return {groups, threads, static_cast<double>(rows) * static_cast<double>(width) * each};
  }
};

/// A crew of `size` threads for each item.
inline Grid threads_for(int64_t items, int size = 1) {
  const int threads = larger(size, kUsualThreads);
  return {divide_up(items * size, threads), threads};
}

struct Lines;
struct Placing;
struct Runs;

class PortableQueue final : public Queue {
 public:
  PortableQueue(Gpu& gpu, translator::Floats floats, Checkpoint checkpoint)
      : gpu_(gpu), floats_(floats), checkpoint_(std::move(checkpoint)) {}
  ~PortableQueue() override;

  Buffer allocate(int64_t bytes, Use use) override {
    return gpu_.pool().allocate(bytes, use, nullptr);
  }
  void copy(void* to, const void* from, int64_t bytes) override;
  void copy_rows(const RowCopy& rows) override;
  void fill(void* to, uint8_t value, int64_t bytes) override;
  void wait() override;
  std::shared_ptr<Mark> mark() override { return gpu_.mark(); }
  /// All of a device's work is in one order.
  void wait_for(const Mark& /*mark*/) override {}
  void start_clock() override { started_ = mark(); }
  std::function<double()> stop_clock() override;

  void convert(const Conversion& conversion) override;
  void scatter(const Scatter& scatter) override;
  void map_elements(const ElementMap& map) override;
  void map_rows(const RowMap& map) override;
  void pool(const Pooling& pooling) override;
  void group_best(const GroupBest& groups) override;
  void top(const Top& top) override;
  void inspect(const Inspection& inspection) override;
  void pairwise(const Pairs& pairs, const Method& method, Scope scope) override;
  void measure_pairs(const Pairs& pairs, Formula formula, double sign, Scope scope) override;
  void mirror(const Matrix& square) override;
  void sift(const Batch& batch, const Sift& sift) override;
  void survey(const SegmentView& segment, const Survey& survey) override;
  void sort(uint64_t* keys, uint32_t* order, int64_t count) override;
  void encode(const SegmentView& segment, const Survey& survey, TileOrder order) override;
  void encode_queries(const Frame& frame, const Batch& batch) override;
  void sieve(const SegmentView& segment, const Batch& batch, TileRange tiles) override;
  void shortlist(const SegmentView& segment, const Batch& batch, Shortlisting how) override;
  void scan(const SegmentView& segment, const Batch& batch, TileRange tiles) override;
  void measure(const SegmentView& segment, const Batch& batch, RowChoice rows) override;
  void select(const Batch& batch) override;
  void report(const Batch& batch, const Report& report) override;
  void merge(const Merging& merging) override;
  void count_hits(const HitCount& count) override;
  void move_hits(const HitMove& move) override;
  void encode_points(const Points& points) override;
  void assign(const Assignment& assignment, const Stint& stint) override;
  void screen(const Assignment& assignment, const float* shifts) override;
  void measure_labels(const Assignment& assignment, const Residuals& residuals) override;
  void tally(const Tally& tally) override;
  void update_centres(const CentreUpdate& update) override;
  void add_up(const Costs& costs, double* totals) override;
  void pick(const Picking& picking) override;
  void fingerprint(const Matrix& rows, bool by_direction, uint64_t* prints) override;
  void link(const Linking& linking) override;
  void relink(const Relinking& relinking) override;
  void encode_nodes(const NodeCodes& codes, const Side& rows) override;
  void walk(const Walk& walk, const Batch& batch) override;

 private:
  /// Throws if the driver ended a loop early since this queue was opened.
  void check_loops();
  void assign_by_sieve(const Assignment& assignment, const Stint& stint);

  // These two return the memory that their last reference then points into.
  Buffer place(const Placing& placing, int64_t count, Lines& lines);
  /// Leaves each line's least `kept` items in one run. `write_first` launches `Runs::write_first`.
  Buffer sort_lines(int64_t lines, int64_t length, int64_t kept, Runs& runs,
                    const std::function<void()>& write_first);
  /// How many to place at a time, in whole tiles.
  int64_t lines_in_scratch(const Placing& placing) const;

  int64_t busy_threads() const { return gpu_.hardware().busy_threads(); }
  int64_t most_turns() const { return gpu_.hardware().most_turns.value_or(INT32_MAX); }

  template <class T>
  Buffer scratch(int64_t count, T*& items) {
    Buffer memory = allocate(count * int64_t{sizeof(T)}, Use::scratch);
    items = static_cast<T*>(memory.get());
    return memory;
  }

  template <class... Parameters>
  void launch(Kernel<void(Parameters...)> kernel, Grid grid,
              const std::remove_cvref_t<Parameters>&... arguments) {
    constexpr int kAlignment = translator::kArgumentAlignment;
    if (grid.groups == 0) return;
    // NOLINTBEGIN(bugprone-sizeof-expression): a pointer's own bytes are meant
    std::array<std::byte, (round_up(sizeof(Parameters), kAlignment) + ...)> bytes;
    std::byte* next = bytes.data();
    ((std::memcpy(next, &arguments, sizeof(Parameters)),
      next += round_up(sizeof(Parameters), kAlignment)),
     ...);
    // NOLINTEND(bugprone-sizeof-expression)
    gpu_.launch({kernel.file, kernel.name, grid.threads, floats_, bytes}, grid.groups, grid.work);
  }

  Gpu& gpu_;
  translator::Floats floats_;
  Checkpoint checkpoint_;
  std::shared_ptr<Mark> started_;
  int64_t loops_cut_short_ = gpu_.loops_cut_short(false);
};

}  // namespace nearmost::portable
