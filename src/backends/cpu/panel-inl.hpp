// Squared gaps from a vector's worth of float32 rows to a few points. Included once per Highway
// target.
#include <array>

#include "core/portable.hpp"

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

using Words = hn::RebindToUnsigned<Floats>;

struct TwoLeast {
  float least[kFloatLanes];
  float second[kFloatLanes];
  uint32_t labels[kFloatLanes];
};

/// The centres are `stride` apart, and go on to a multiple of kPanelPoints with infinitely far
/// ones.
HWY_INLINE void find_two_least(const float* panel, int64_t width, const float* centres,
                               int64_t stride, int64_t count, TwoLeast& found) {
  FloatVector least = hn::Set(Floats(), kFloatInfinity);
  FloatVector second = least;
  auto labels = hn::Zero(Words());
  auto label = labels;
  for (int64_t first = 0; first < count; first += kPanelPoints, centres += kPanelPoints * stride) {
    FloatVector sums[kPanelPoints];
    squared_gaps(panel, width,
                 {centres, centres + stride, centres + 2 * stride, centres + 3 * stride}, 1, sums);
#pragma GCC unroll 4
    for (const FloatVector& sum : sums) {
      labels = hn::IfThenElse(hn::RebindMask(Words(), hn::Lt(sum, least)), label, labels);
      second = hn::Min(second, hn::Max(least, sum));
      least = hn::Min(least, sum);
      label = hn::Add(label, hn::Set(Words(), 1));
    }
  }
  hn::StoreU(least, Floats(), found.least);
  hn::StoreU(second, Floats(), found.second);
  hn::StoreU(labels, Words(), found.labels);
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
