// The canonical distance of one pair, summed by a team in float64, in an order that depends on the
// width alone.
#pragma once

#include "backends/cuda/rows.cuh"

namespace nearmost::cuda {

/// `query_quad(column)` gives the query's values there, with zeros past the width.
template <Metric Kind, class T, class QueryQuad>
__device__ Sums sum_pair(QueryQuad query_quad, const T* row, int64_t width) {
  Sums sums;
  for (int64_t first = 0; first < width; first += kSumColumns) {
    Sums part;
    for_each_quad(row + first, min(width - first, int64_t{kSumColumns}),
                  [&](int64_t column, const Quad<T>& quad) {
                    const auto queries = query_quad(first + column);
#pragma unroll
                    for (int i = 0; i < kQuad; ++i)
                      accumulate(Kind, value_of(queries.values[i]), value_of(quad.values[i]), part);
                  });
    join(Kind, part, sums);
  }
  sums.cross = Kind == Metric::chebyshev
                   ? team_reduce(sums.cross, [](double a, double b) { return fmax(a, b); })
                   : team_sum(sums.cross);
  if (Kind == Metric::cosine || Kind == Metric::jaccard || is_bit_metric(Kind))
    sums.query = team_sum(sums.query);
  if (Kind == Metric::cosine) sums.row = team_sum(sums.row);
  return sums;
}

// Out of line, so that this rare case costs the usual one no registers.
template <class Q, class T>
__device__ __noinline__ double measure_rescaled(Formula formula, Sums sums, const Q* query,
                                                const T* row, int64_t width) {
  if (formula.metric != Metric::minkowski)
    return rescaled_distance(formula.metric, query, row, width);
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
