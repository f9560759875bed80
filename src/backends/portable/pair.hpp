// The canonical distance of one pair, summed by a crew in float64, in an order that depends on the
// width alone.
#pragma once

#include "backends/portable/rows.hpp"

namespace nearmost::portable {

template <class Q, class T>
Sums sum_pair(Metric metric, const Q* query, const T* row, int64_t width, const Crew& crew) {
  const Metric summed = metric == Metric::minkowski ? Metric::chebyshev : metric;
  const bool whole_quads = has_whole_quads(query, width) && has_whole_quads(row, width);
  const int64_t chain = crew.size() * kSumColumns;
  Sums sums;
  for (int64_t first = crew.member() * kQuad; first < width; first += chain) {
    Sums part;
    const int64_t end = smaller(first + chain, width);
    for (int64_t column = first; column < end; column += crew.size() * kQuad) {
      const Quad<Q> queries = load_quad(query, column, width, whole_quads);
      const Quad<T> rows = load_quad(row, column, width, whole_quads);
#pragma unroll
      for (int i = 0; i < kQuad; ++i)
        accumulate(summed, value_of(queries.values[i]), value_of(rows.values[i]), part);
    }
    join(summed, part, sums);
  }
  sums.cross = summed == Metric::chebyshev ? crew.most(sums.cross) : crew.sum(sums.cross);
  if (metric == Metric::cosine || metric >= Metric::jaccard) sums.query = crew.sum(sums.query);
  if (metric == Metric::cosine) sums.row = crew.sum(sums.row);
  return sums;
}

/// For a metric of the sieve's, NaN if a value is not finite.
template <class Q, class T>
double distance_of(Formula formula, const Sums& sums, bool float64_input, const Q* query,
                   const T* row, int64_t width, const Crew& crew) {
  const bool is_plain = is_sound(formula.metric, sums, float64_input);
  if (formula.metric == Metric::minkowski) {
    // Every member takes part in the sum, so a pair that needs none has one of no columns.
    const double distance =
        minkowski_distance(formula.p, sums.cross, query, row, is_plain ? 0 : width, crew.member(),
                           crew.size(), [&](double sum) { return crew.sum(sum); });
    return is_plain ? sums.cross : distance;
  }
  if (is_plain) return finish(formula.metric, sums);
  if (!float64_input) return kNotANumber;
  return rescaled_distance(formula.metric, query, row, width, crew);
}

template <class Q, class T>
double distance_between(Formula formula, bool float64_input, const Q* query, const T* row,
                        int64_t width, const Crew& crew) {
  return distance_of(formula, sum_pair(formula.metric, query, row, width, crew), float64_input,
                     query, row, width, crew);
}

/// At least the turns of loops that measuring a pair takes of each member.
inline int64_t turns_to_measure(const Matrix& rows, Metric metric, int crew) {
  constexpr int64_t kTurnsToFinish = 200;
  constexpr int64_t kTurnsForPower = 48;
  const int64_t quads = divide_up(rows.width, kQuad * crew);
  const int64_t rescaling = rows.dtype == DType::float64 ? 2 * kQuad : 0;
  return kTurnsToFinish +
         quads * (metric == Metric::minkowski ? kQuad * kTurnsForPower : 1 + rescaling);
}

}  // namespace nearmost::portable
