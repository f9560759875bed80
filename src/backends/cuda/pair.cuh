// The canonical distance of one pair, summed by a team in float64, in an order that depends on the
// width alone.
#pragma once

#include "backends/cuda/rows.cuh"
#include "core/alone.hpp"

namespace nearmost::cuda {

template <Metric Kind, class Q, class T>
__device__ __forceinline__ void accumulate_quad(const Quad<Q>& query, const Quad<T>& row,
                                                Sums& sums) {
#pragma unroll
  for (int i = 0; i < kQuad; ++i)
    accumulate(Kind, value_of(query.values[i]), value_of(row.values[i]), sums);
}

/// `sum_part(first, columns)` gives this lane's sums over a run of the columns.
template <Metric Kind, class SumPart>
__device__ __forceinline__ Sums sum_parts(int64_t width, SumPart sum_part) {
  Sums sums;
  for (int64_t first = 0; first < width; first += kSumColumns)
    join(Kind, sum_part(first, min(width - first, int64_t{kSumColumns})), sums);
  sums.cross = Kind == Metric::chebyshev
                   ? team_reduce(sums.cross, [](double a, double b) { return fmax(a, b); })
                   : team_sum(sums.cross);
  if (Kind == Metric::cosine || Kind == Metric::jaccard || is_bit_metric(Kind))
    sums.query = team_sum(sums.query);
  if (Kind == Metric::cosine) sums.row = team_sum(sums.row);
  return sums;
}

/// For a query in the cache. `query_quad(column)` gives its values there, and zeros past the width.
template <Metric Kind, class T, class QueryQuad>
__device__ Sums sum_pair(QueryQuad query_quad, const T* row, int64_t width) {
  return sum_parts<Kind>(width, [&](int64_t first, int64_t columns) {
    Sums part;
    for_each_quad(row + first, columns, [&](int64_t column, const Quad<T>& quad) {
      accumulate_quad<Kind>(query_quad(first + column), quad, part);
    });
    return part;
  });
}

/// The same sums, with loads of both sides in flight together.
template <Metric Kind, class Q, class T>
__device__ Sums sum_rows(const Q* query, const T* row, int64_t width) {
  constexpr int kInFlight = sizeof(T) == 8 ? 2 : 4;
  const bool whole_quads = has_whole_quads(query, width) && has_whole_quads(row, width);
  return sum_parts<Kind>(width, [&](int64_t first, int64_t wide_columns) {
    const auto columns = static_cast<int>(wide_columns);
    Sums part;
    for (int start = 0; start < columns; start += kInFlight * kColumnPadding) {
      Quad<Q> queries[kInFlight];
      Quad<T> rows[kInFlight];
      const int column = start + team_lane() * kQuad;
      load_quads(row + first, column, kColumnPadding, columns, whole_quads, rows);
      load_quads(query + first, column, kColumnPadding, columns, whole_quads, queries);
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (start + i * kColumnPadding < columns) accumulate_quad<Kind>(queries[i], rows[i], part);
      }
    }
    return part;
  });
}

// Out of line, so that this rare case costs the usual one no registers.
template <class Q, class T>
__device__ __noinline__ double measure_rescaled(Formula formula, Sums sums, const Q* query,
                                                const T* row, int64_t width) {
  if (formula.metric != Metric::minkowski)
    return rescaled_distance(formula.metric, query, row, width, Alone());
  return minkowski_distance(formula.p, sums.cross, query, row, width, team_lane(), kTeamLanes,
                            [](double sum) { return team_sum(sum); });
}

/// For a metric of the sieve's, NaN if a value is not finite.
template <class Q, class T>
__device__ double distance_of(Formula formula, const Sums& sums, bool float64_input, const Q* query,
                              const T* row, int64_t width) {
  return is_sound(formula.metric, sums, float64_input)
             ? finish(formula.metric, sums)
             : measure_rescaled(formula, sums, query, row, width);
}

}  // namespace nearmost::cuda
