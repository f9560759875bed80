// The CPU's queue. Each primitive has run when it returns, and is defined in the file of its name.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <numeric>
#include <utility>

#include "backends/backend.hpp"
#include "backends/cpu/targets.hpp"
#include "backends/cpu/thread_pool.hpp"

namespace nearmost::cpu {

class CpuQueue final : public Queue {
 public:
  CpuQueue(const Target& target, Checkpoint checkpoint)
      : target_(target), checkpoint_(std::move(checkpoint)) {}

  Buffer allocate(int64_t bytes, Use use) override;
  void copy(void* to, const void* from, int64_t bytes) override;
  void fill(void* to, uint8_t value, int64_t bytes) override;
  void wait() override {}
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
  void sieve(const SegmentView& segment, const Batch& batch, TileRange tiles) override;
  void shortlist(const SegmentView& segment, const Batch& batch, bool all) override;
  void scan(const SegmentView& segment, const Batch& batch, TileRange tiles) override;
  void measure(const SegmentView& segment, const Batch& batch, RowChoice rows) override;
  void select(const Batch& batch) override;
  void report(const Batch& batch, const Report& report) override;

 private:
  void parallel(int64_t count, double item_nanoseconds, const RangeTask& task) const {
    parallel_for(count, item_nanoseconds, task, checkpoint_);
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

/// Moves the `count` least of a range to its front. For a few, a heap turns most items away with
/// one predictable branch.
template <class T, class Less = std::less<>>
void select_least(T* items, int64_t size, int64_t count, Less less = {}) {
  if (count >= size) return;
  if (count * 12 <= size) return std::partial_sort(items, items + count, items + size, less);
  std::nth_element(items, items + count, items + size, less);
}

/// The rough time of one canonical distance. Minkowski's takes a power for each column.
inline double pair_nanoseconds(Metric metric, int64_t width) {
  return 8 + (metric == Metric::minkowski ? 15 : 0.25) * static_cast<double>(width);
}

inline uint64_t add_to(uint64_t& counter, uint64_t amount) {
  return std::atomic_ref(counter).fetch_add(amount, std::memory_order_relaxed);
}

inline void lower_to(uint64_t& least, uint64_t value) {
  const std::atomic_ref shared(least);
  uint64_t seen = shared.load(std::memory_order_relaxed);
  while (value < seen && !shared.compare_exchange_weak(seen, value)) {
  }
}

}  // namespace nearmost::cpu
