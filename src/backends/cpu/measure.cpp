// measure: the canonical distances of a batch's chosen rows.
#include <algorithm>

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
    constexpr int64_t kAhead = 4;  // rows on their way from memory
    const int64_t number = batch_.queries[query];
    const Selection run = rows.run_of(query, number);
    const int64_t count = rows.chosen ? batch_.chosen.counts[query] : run.count;
    const int64_t begin = count * piece / pieces;
    const int64_t end = count * (piece + 1) / pieces;
    const uint32_t* chosen = rows.chosen ? batch_.chosen.of(query) : nullptr;
    const auto row_at = [&](int64_t i) -> int64_t { return rows.chosen ? chosen[i] : run[i]; };
    const bool is_sparse = rows.chosen || rows.listed != nullptr;
    for (int64_t i = begin; is_sparse && i < std::min(begin + kAhead, end); ++i) {
      reader_.prefetch(row_at(i));
    }
    const double* query_values = batch_.values + query * batch_.padded_width;
    const Neighbor worst = batch_.worst(query);
    const double hopeless = hopeless_sum(worst.distance());
    const Filter filter = batch_.filter;
    int64_t measured = 0;
    for (int64_t i = begin; i < end; ++i) {
      if (is_sparse && i + kAhead < end) reader_.prefetch(row_at(i + kAhead));
      const int64_t row = row_at(i);
      if (!filter.admits(number, segment_.first_row + row)) continue;
      ++measured;
      const Value* row_values = reader_.read(row);
      const Sums sums = meter_.sums(query_values, row_values);
      if (sums.cross > hopeless && sums.cross < kInfinity) continue;
      offer(query, row, meter_.distance(sums, query_values, row_values), worst);
    }
    return measured;
  }

 private:
  /// A sum of squares above this cannot round to `worst` or less. For narrow rows, finishing a
  /// distance costs as much as summing it.
  double hopeless_sum(double worst) const {
    const Metric metric = batch_.formula.metric;
    if (!is_euclidean(metric)) return kInfinity;
    return std::max(metric == Metric::euclidean ? worst * worst : worst, 0x1p-500) * (1 + 0x1p-20);
  }

  HWY_INLINE void offer(int64_t query, int64_t row, double distance, const Neighbor& worst) {
    if (HWY_UNLIKELY(distance != distance))
      return lower_to(batch_.status->first_bad_row, segment_.first_row + row);
    const uint64_t key = key_of(distance, batch_.float64_result);
    if (key > worst.key) return;
    const int64_t id = segment_.id_of(row);
    const Neighbor neighbor{key, static_cast<uint64_t>(id)};
    if (neighbor < worst && !is_excluded(batch_.queries[query], id)) {
      append(batch_.found, query, neighbor);
    }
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
};

/// An item is one piece of one query's rows. Queries vary fastest, so a run's piece stays in cache.
template <class Value>
void measure_items(const SegmentView& segment, const Batch& batch, RowChoice rows, int64_t pieces,
                   int64_t begin, int64_t end) {
  Measurer<Value> measurer(segment, batch);
  int64_t measured = 0;
  for (int64_t item = begin; item < end; ++item) {
    measured += measurer.run(rows, item % batch.queries.count, item / batch.queries.count, pieces);
  }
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
