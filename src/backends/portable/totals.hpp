// Sums of products and scalings, in float32 where that is safe and else in float64.
#pragma once

#include "backends/maps.hpp"
#include "backends/portable/crew.hpp"

namespace nearmost::portable {

inline uint32_t size_bits_of(float value) { return from_bits<uint32_t>(value) & 0x7FFFFFFFU; }

/// Whether a device that takes the least float32s for 0 may have lost something of this result.
inline bool is_tiny(float value) { return size_bits_of(value) < size_bits_of(0x1p-80F); }

/// `compute(Real{})` works in that type. A tiny float32 result is computed again in float64.
template <class Real, class Compute>
Real with_tiny_kept(Compute compute) {
  const Real result = compute(Real{});
  if constexpr (sizeof(Real) == 4) {
    if (is_tiny(result)) return static_cast<Real>(compute(double{}));
  }
  return result;
}

/// The crew's total of its members' sums, which may be beyond float64's range.
template <class Real>
Partial total_of(const Partial& own, const Crew& crew) {
  if constexpr (sizeof(Real) == 4) return {crew.sum(own.sum), 0};
  const double shift = crew.most(own.shift);
  return {crew.sum(sum_at(RowMap::Kind::dot, own, shift)), shift};
}

template <class Real>
Scaling<Real> unit_scaling(const Partial& squares) {
  if constexpr (sizeof(Real) == 4) {
    if (squares.sum > 0x1p-100 && squares.sum < 0x1p100)
      return {1, 1 / sqrtf(static_cast<float>(squares.sum))};
  }
  return to_unit_length<Real>(squares);
}

template <class Real>
Real scaled_by(Real value, const Scaling<Real>& scaling) {
  return with_tiny_kept<Real>([&](auto type) {
    return settled(static_cast<decltype(type)>(value) * scaling.before) * scaling.after;
  });
}

}  // namespace nearmost::portable
