// measure: the canonical distances of a batch's chosen rows.
#include <algorithm>
#include <array>
#include <vector>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/measure.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/pair-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

template <class Value>
class Measurer {
 public:
  Measurer(const SegmentView& segment, const Batch& batch)
      : segment_(segment),
        batch_(batch),
        reader_(segment.rows),
        meter_(batch.formula, segment.rows.width, batch.float64_result) {}

  /// Takes the `piece`-th of `pieces` parts of the query's rows, and returns how many that is.
  int64_t run(RowChoice rows, int64_t query, int64_t piece, int64_t pieces) {
    query_ = query;
    values_ = batch_.values + query * batch_.padded_width;
    run_ = rows.run_of(query, batch_.queries[query]);
    chosen_ = rows.chosen ? batch_.chosen.of(query) : nullptr;
    const int64_t count = rows.chosen ? batch_.chosen.counts[query] : run_.count;
    const int64_t begin = pieces == 1 ? 0 : count * piece / pieces;
    const int64_t end = pieces == 1 ? count : count * (piece + 1) / pieces;
    if (begin == end) return 0;
    worst_ = batch_.worst(query);
    const int64_t measured = measure(begin, end);
    flush();
    return measured;
  }

 private:
  HWY_INLINE int64_t measure(int64_t begin, int64_t end) {
    const int64_t width = segment_.rows.width;
    if (const Metric metric = batch_.formula.metric; is_bit_metric(metric)) {
      bytes_.assign(values_, values_ + width);
      return for_each_row(begin, end, [&](int64_t row) HWY_ATTR {
        const auto* bits = segment_.rows.row<uint8_t>(row);
        offer(row, finish(metric, count_bits_by_word(metric, bytes_.data(), bits, width)));
      });
    }
    const double hopeless = hopeless_sum(worst_.distance());
    const auto measure_row = [&](int64_t row, const Value* values) HWY_ATTR {
      const Sums sums = meter_.sums(values_, values);
      if (!(sums.cross > hopeless && sums.cross < kInfinity))
        offer(row, meter_.distance(sums, values_, values));
    };
    // Chosen rows have passed a filter already, and most of the others fail a rough one.
    if (std::is_same_v<Value, double> || chosen_ != nullptr || hopeless == kInfinity ||
        batch_.float64_result)
      return for_each_row(begin, end,
                          [&](int64_t row) HWY_ATTR { measure_row(row, reader_.read(row)); });
    narrow_.assign(values_, values_ + width);
    const double bar = (hopeless + static_cast<double>(width) * 0x1p-126) * (1 + sum_error(width));
    return for_each_row(begin, end, [&](int64_t row) HWY_ATTR {
      const Value* values = reader_.read(row);
      const double squares = rough_squares(narrow_.data(), values, width);
      if (HWY_UNLIKELY(!(squares > bar && squares < kInfinity))) measure_row(row, values);
    });
  }

  /// Returns how many the filter admitted.
  template <class Visit>
  HWY_INLINE int64_t for_each_row(int64_t begin, int64_t end, Visit visit) {
    constexpr int64_t kAhead = 6;  // rows on their way from memory
    const Filter filter = batch_.filter;
    const int64_t number = batch_.queries[query_];
    if (chosen_ == nullptr && run_.listed == nullptr && !filter.is_active()) {
      for (int64_t row = run_.first + begin; row < run_.first + end; ++row) visit(row);
      return end - begin;
    }
    const auto row_at = [&](int64_t i) -> int64_t {
      return chosen_ != nullptr ? chosen_[i] : run_[i];
    };
    const bool is_sparse = chosen_ != nullptr || run_.listed != nullptr;
    int64_t admitted = 0;
    for (int64_t i = begin - kAhead; i < end; ++i) {
      if (is_sparse && i + kAhead < end) reader_.prefetch(row_at(i + kAhead));
      if (i < begin || !filter.admits(number, segment_.first_row + row_at(i))) continue;
      ++admitted;
      visit(row_at(i));
    }
    return admitted;
  }

  /// A sum of squares above this cannot round to `worst` or less. For narrow rows, finishing a
  /// distance costs as much as summing it.
  double hopeless_sum(double worst) const {
    const Metric metric = batch_.formula.metric;
    if (!is_euclidean(metric)) return kInfinity;
    return std::max(metric == Metric::euclidean ? worst * worst : worst, 0x1p-500) * (1 + 0x1p-20);
  }

  HWY_INLINE void offer(int64_t row, double distance) {
    if (HWY_UNLIKELY(distance != distance))
      return lower_to(batch_.status->first_bad_row, segment_.first_row + row);
    const uint64_t key = key_of(distance, batch_.float64_result);
    if (key > worst_.key) return;
    const int64_t id = segment_.id_of(row);
    const Neighbor neighbor{key, static_cast<uint64_t>(id)};
    if (!(neighbor < worst_) || is_excluded(batch_.queries[query_], id)) return;
    found_[found_count_++] = neighbor;
    if (found_count_ == found_.size()) flush();
  }

  /// Taking places in a list that other threads share costs as much for many as for one.
  HWY_INLINE void flush() {
    const Lists<Neighbor>& lists = batch_.found;
    if (found_count_ == 0) return;
    const uint32_t place =
        std::atomic_ref(lists.counts[query_]).fetch_add(found_count_, std::memory_order_relaxed);
    std::copy_n(
        found_.begin(),
        std::min(std::exchange(found_count_, 0), lists.capacity - std::min(place, lists.capacity)),
        lists.of(query_) + place);
  }

  bool is_excluded(int64_t query, int64_t id) const {
    const Exclusions& exclusions = batch_.exclusions;
    if (exclusions.is_own(query, id)) return true;
    if (exclusions.ids.width == 0) return false;
    if (exclusions.ids.width > Exclusions::kWidestUnsorted)
      return exclusions.is_among_sorted(query, id);
    const auto* ids = exclusions.ids.row<int64_t>(query);
    int matches = 0;
    for (int64_t i = 0; i < exclusions.ids.width; ++i) matches |= ids[i] == id ? 1 : 0;
    return matches != 0;
  }

  const SegmentView& segment_;
  const Batch& batch_;
  RowReader<Value> reader_;
  PairMeter<double, Value> meter_;
  int64_t query_ = 0;
  const double* values_ = nullptr;
  std::vector<Value> narrow_;   ///< the same, which is exact unless the result is float64
  std::vector<uint8_t> bytes_;  ///< the same, for the bit metrics
  Selection run_{};
  const uint32_t* chosen_ = nullptr;
  Neighbor worst_{};
  std::array<Neighbor, 64> found_{};
  uint32_t found_count_ = 0;
};

/// An item is one piece of one query's rows. Queries vary fastest, so a run's piece stays in cache.
template <class Value>
void measure_items(const SegmentView& segment, const Batch& batch, RowChoice rows, int64_t pieces,
                   int64_t begin, int64_t end) {
  Measurer<Value> measurer(segment, batch);
  int64_t measured = 0;
  by_problem(begin, end, batch.queries.count,
             [&](int64_t piece, int64_t first, int64_t last) HWY_ATTR {
               for (int64_t query = first; query < last; ++query)
                 measured += measurer.run(rows, query, piece, pieces);
             });
  add_to(batch.status->rows_measured, measured);
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::measure(const SegmentView& segment, const Batch& batch, RowChoice rows) {
  const auto kernel = NEARMOST_FOR_ROWS(target_.vectors, segment.rows.dtype, measure_items);
  // A piece of this many values fits the second-level cache, and is worth a thread's while.
  constexpr double kPieceValues = 32768;
  const int64_t queries = batch.queries.count;
  const double length =
      rows.chosen ? mean_length(batch.chosen, queries) : static_cast<double>(rows.count);
  const double values = length * static_cast<double>(segment.rows.width + 16);
  const auto pieces = static_cast<int64_t>(values / kPieceValues) + 1;
  parallel(queries * pieces,
           10 + length * pair_nanoseconds(batch.formula.metric, segment.rows.width) /
                    static_cast<double>(pieces),
           [&](int64_t begin, int64_t end) { kernel(segment, batch, rows, pieces, begin, end); });
}

}  // namespace nearmost::cpu
#endif
