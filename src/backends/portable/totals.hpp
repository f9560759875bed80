// A crew's total of sums that may be beyond float64's range.
#pragma once

#include "backends/maps.hpp"
#include "backends/portable/crew.hpp"

namespace nearmost::portable {

/// `sum_scaled` is as for `sum_in_range`, over this member's values.
template <class T, class SumScaled>
Partial total_in_range(bool is_squares, const Crew& crew, SumScaled sum_scaled) {
  const Partial own = sum_in_range<T>(is_squares, sum_scaled);
  if constexpr (!std::is_same_v<T, double>) return {crew.sum(own.sum), 0};
  const double shift = crew.most(own.shift);
  return {crew.sum(sum_at(RowMap::Kind::dot, own, shift)), shift};
}

template <class Real>
Real scaled_by(Real value, const Scaling<Real>& scaling) {
  return settled(value * scaling.before) * scaling.after;
}

}  // namespace nearmost::portable
