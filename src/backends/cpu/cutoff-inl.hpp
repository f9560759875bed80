// Finds the least values of a run with vector comparisons alone. Included once per Highway target.
//
// Each function may read up to the end of the run's last vector.
#include <limits>

#include "backends/ranking.hpp"

#if defined(NEARMOST_CPU_CUTOFF_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARMOST_CPU_CUTOFF_INL
#undef NEARMOST_CPU_CUTOFF_INL
#else
#define NEARMOST_CPU_CUTOFF_INL
#endif

#include <hwy/highway.h>

#include "backends/cpu/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

template <class Real>
HWY_INLINE int64_t count_at_most(const Real* values, int64_t count, Real bar) {
  const hn::ScalableTag<Real> lanes;
  constexpr int64_t kLanes = hn::MaxLanes(lanes);
  const auto bars = hn::Set(lanes, bar);
  std::size_t total = 0;
  const int64_t whole = count & -kLanes;
  for (int64_t i = 0; i < whole; i += kLanes)
    total += hn::CountTrue(lanes, hn::Le(hn::LoadU(lanes, values + i), bars));
  if (whole < count) {
    total += hn::CountTrue(lanes, hn::And(hn::FirstN(lanes, count - whole),
                                          hn::Le(hn::LoadU(lanes, values + whole), bars)));
  }
  return static_cast<int64_t>(total);
}

/// Calls `visit` with the place of each value that is NaN or at most `bar`, in order.
template <class Real, class Visit>
HWY_INLINE void for_each_not_above(const Real* values, int64_t count, Real bar, Visit visit) {
  const hn::ScalableTag<Real> lanes;
  constexpr int64_t kLanes = hn::MaxLanes(lanes);
  constexpr int64_t kWordBits = 64;
  for (int64_t first = 0; first < count; first += kWordBits) {
    const int64_t length = std::min(kWordBits, count - first);
    uint64_t above = 0;
    for (int64_t i = 0; i < length; i += kLanes) {
      uint16_t bits = 0;
      hn::StoreMaskBits(lanes, hn::Gt(hn::LoadU(lanes, values + first + i), hn::Set(lanes, bar)),
                        reinterpret_cast<uint8_t*>(&bits));
      above |= uint64_t{bits} << i;
    }
    for (uint64_t rest = ~above & ~uint64_t{0} >> (kWordBits - length); rest != 0; rest &= rest - 1)
      visit(first + __builtin_ctzll(rest));
  }
}

template <class Real>
struct Interval {
  Real low;
  Real high;
};

/// From the least value to the greatest that is finite.
template <class Real>
HWY_INLINE Interval<Real> interval_of(const Real* values, int64_t count) {
  const hn::ScalableTag<Real> lanes;
  constexpr int64_t kLanes = hn::MaxLanes(lanes);
  const auto infinity = hn::Set(lanes, std::numeric_limits<Real>::infinity());
  const auto lowest = hn::Set(lanes, std::numeric_limits<Real>::lowest());
  auto low = infinity;
  auto high = lowest;
  const auto take = [&](auto value) HWY_ATTR {
    const auto is_finite = hn::Lt(value, infinity);
    low = hn::Min(low, hn::IfThenElse(is_finite, value, infinity));
    high = hn::Max(high, hn::IfThenElse(is_finite, value, lowest));
  };
  const int64_t whole = count & -kLanes;
  for (int64_t i = 0; i < whole; i += kLanes) take(hn::LoadU(lanes, values + i));
  if (whole < count)
    take(hn::IfThenElse(hn::FirstN(lanes, count - whole), hn::LoadU(lanes, values + whole),
                        infinity));
  return {hn::GetLane(hn::MinOfLanes(lanes, low)), hn::GetLane(hn::MaxOfLanes(lanes, high))};
}

/// A bar that at least `rank` of the values are at most, and unless they tie, few more; or else
/// infinity.
///
/// It bisects their interval. Where that is slow, as beside an outlier, it bisects their bits.
template <class Real>
Real cutoff_of(const Real* values, int64_t count, int64_t rank) {
  constexpr int kPlainSteps = 9;
  constexpr int kMostSteps = 28;
  auto [low, high] = interval_of(values, count);
  if (rank == 1) return low;
  Real bar = std::numeric_limits<Real>::infinity();
  int64_t passing = count;
  for (int step = 0; step < kMostSteps; ++step) {
    const bool is_plain = step < kPlainSteps;
    if (passing <= (is_plain ? rank + rank / 8 : 2 * rank)) break;
    const Real middle =
        is_plain ? low / 2 + high / 2
                 : score_of<Real>(rank_key(low, false) / 2 + rank_key(high, false) / 2, false);
    const int64_t below = count_at_most(values, count, middle);
    const bool is_enough = below >= rank;
    low = is_enough ? low : middle;
    high = is_enough ? middle : high;
    bar = is_enough ? middle : bar;
    passing = is_enough ? below : passing;
  }
  return bar > high && count_at_most(values, count, high) >= rank ? high : bar;
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
