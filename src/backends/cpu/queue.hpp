// The CPU's queue. Each primitive has run when it returns.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <numeric>
#include <utility>

#include "backends/backend.hpp"
#include "backends/cpu/targets.hpp"
#include "backends/thread_pool.hpp"
#include "core/alone.hpp"

namespace nearmost::cpu {

/// Past this many columns, a k-d tree rules out too few rows.
inline constexpr int kWidestTree = 10;

class CpuQueue final : public Queue {
 public:
  CpuQueue(const Target& target, Checkpoint checkpoint)
      : target_(target), checkpoint_(std::move(checkpoint)) {}

  Buffer allocate(int64_t bytes, Use use) override;
  void copy(void* to, const void* from, int64_t bytes) override;
  void fill(void* to, uint8_t value, int64_t bytes) override;
  void wait() override {}
  std::shared_ptr<Mark> mark() override;
  void wait_for(const Mark& /*mark*/) override {}
  void start_clock() override {}
  std::function<double()> stop_clock() override { return {}; }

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
  void sketch(const SegmentView& segment, const Sketch& sketch, TileRange tiles) override;
  void sketch_queries(const Frame& frame, const Sketch& sketch, const Batch& batch) override;
  void sieve(const SegmentView& segment, const Batch& batch, TileRange tiles) override;
  void shortlist(const SegmentView& segment, const Batch& batch, Shortlisting how) override;
  void scan(const SegmentView& segment, const Batch& batch, TileRange tiles) override;
  std::shared_ptr<const Tree> plant(const Matrix& rows) override;
  void descend(const Tree& tree, const SegmentView& segment, const Batch& batch) override;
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
  void assign_by_sieve(const Assignment& assignment, const Stint& stint);
  void assign_narrow(const Assignment& assignment, const Stint& stint);

  void parallel(int64_t count, double item_nanoseconds, const RangeTask& task) const {
    parallel_for(count, item_nanoseconds, task, checkpoint_);
  }

  /// Calls `visit(problem, begin, end)` for pieces of a stint's positions, which start at multiples
  /// of `block` within it.
  template <class Visit>
  void parallel_rows(const Assignment& assignment, const Stint& stint, int64_t block,
                     double row_nanoseconds, Visit visit) const {
    const int64_t blocks = divide_up(stint.count, block);
    parallel(stint.problems * blocks, row_nanoseconds * static_cast<double>(block),
             [&](int64_t begin, int64_t end) {
               by_problem(begin, end, blocks, [&](int64_t nth, int64_t first, int64_t last) {
                 const int64_t problem = stint.first_problem + nth;
                 visit(problem, stint.first + first * block,
                       std::min(stint.first + last * block, assignment.end_of(stint, problem)));
               });
             });
  }

  const Target& target_;
  Checkpoint checkpoint_;
};

/// Safe beside other threads' appends to the same list.
template <class T>
void append(const Lists<T>& lists, int64_t query, const T& item) {
  const uint32_t place =
      std::atomic_ref(lists.counts[query]).fetch_add(1, std::memory_order_relaxed);
  if (place < lists.capacity) lists.of(query)[place] = item;
}

template <class T>
double mean_length(const Lists<T>& lists, int64_t queries) {
  const int64_t total = std::accumulate(lists.counts, lists.counts + queries, int64_t{0});
  return static_cast<double>(total) / static_cast<double>(queries);
}

/// The rough time of one canonical distance. Minkowski's takes a power for each column.
inline double pair_nanoseconds(Metric metric, int64_t width) {
  return 8 + (metric == Metric::minkowski ? 15 : 0.25) * static_cast<double>(width);
}

inline uint64_t add_to(uint64_t& counter, uint64_t amount) {
  return std::atomic_ref(counter).fetch_add(amount, std::memory_order_relaxed);
}

/// Returns what was there before.
template <class Beats>
uint64_t improve(uint64_t& best, uint64_t value, Beats beats) {
  const std::atomic_ref shared(best);
  uint64_t seen = shared.load(std::memory_order_relaxed);
  while (beats(value, seen) && !shared.compare_exchange_weak(seen, value)) {
  }
  return seen;
}

inline void lower_to(uint64_t& least, uint64_t value) { improve(least, value, std::less()); }
inline void raise_to(uint64_t& most, uint64_t value) { improve(most, value, std::greater()); }

/// Calls `visit(problem, begin, end)` for the parts of a range of items that runs through problems
/// of `count` items each.
template <class Visit>
void by_problem(int64_t begin, int64_t end, int64_t count, Visit visit) {
  for (int64_t problem = begin / count; problem * count < end; ++problem) {
    visit(problem, std::max<int64_t>(begin - problem * count, 0),
          std::min(end - problem * count, count));
  }
}

}  // namespace nearmost::cpu
