// Squared gaps from a vector's worth of float32 rows to a few points. Included once per Highway
// target.
#include <array>

#if defined(NEARMOST_CPU_PANEL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARMOST_CPU_PANEL_INL
#undef NEARMOST_CPU_PANEL_INL
#else
#define NEARMOST_CPU_PANEL_INL
#endif

#include <hwy/highway.h>

#include "backends/cpu/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

/// Enough independent sums to cover the latency of a multiply-add.
inline constexpr int kPanelPoints = 4;

/// `panel` is [column][kFloatLanes]. A point's columns are `stride` apart.
HWY_INLINE void squared_gaps(const float* panel, int64_t width,
                             const std::array<const float*, kPanelPoints>& points, int64_t stride,
                             FloatVector (&sums)[kPanelPoints]) {
  for (FloatVector& sum : sums) sum = hn::Zero(Floats());
  for (int64_t column = 0; column < width; ++column) {
    const FloatVector rows = hn::LoadU(Floats(), panel + column * kFloatLanes);
#pragma GCC unroll 4
    for (int i = 0; i < kPanelPoints; ++i) {
      const FloatVector difference = hn::Sub(rows, hn::Set(Floats(), points[i][column * stride]));
      sums[i] = hn::MulAdd(difference, difference, sums[i]);
    }
  }
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
