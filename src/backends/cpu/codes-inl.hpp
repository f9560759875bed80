// Reading and comparing a graph's codes. Included once per Highway target.
#include <array>

#include "backends/walking.hpp"

#if defined(NEARMOST_CPU_CODES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARMOST_CPU_CODES_INL
#undef NEARMOST_CPU_CODES_INL
#else
#define NEARMOST_CPU_CODES_INL
#endif

#include <hwy/highway.h>

#include "backends/cpu/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

HWY_INLINE void prefetch_code(const int8_t* code, int64_t bytes) {
  constexpr int64_t kLineBytes = 64;
  for (int64_t offset = 0; offset < bytes; offset += kLineBytes) __builtin_prefetch(code + offset);
  __builtin_prefetch(code + bytes - 1);
}

/// For each code: of products if `IsDot`, else of squared differences.
template <bool IsDot, int Count>
HWY_INLINE std::array<int, Count> sum_codes(const int16_t* query,
                                            std::array<const int8_t*, Count> codes, int64_t width) {
  const hn::ScalableTag<int16_t> shorts;
  const hn::Rebind<int8_t, decltype(shorts)> bytes;
  const hn::ScalableTag<int32_t> ints;
  hn::Vec<decltype(ints)> sums[Count];
  hn::Vec<decltype(ints)> more[Count];
#pragma GCC unroll 4
  for (int i = 0; i < Count; ++i) sums[i] = more[i] = hn::Zero(ints);
  for (int64_t column = 0; column < width; column += static_cast<int64_t>(hn::MaxLanes(shorts))) {
    const auto asked = hn::LoadU(shorts, query + column);
#pragma GCC unroll 4
    for (int i = 0; i < Count; ++i) {
      const auto own = hn::PromoteTo(shorts, hn::LoadU(bytes, codes[i] + column));
      const auto difference = hn::Sub(own, asked);
      sums[i] = hn::ReorderWidenMulAccumulate(ints, IsDot ? own : difference,
                                              IsDot ? asked : difference, sums[i], more[i]);
    }
  }
  std::array<int, Count> totals;
#pragma GCC unroll 4
  for (int i = 0; i < Count; ++i) totals[i] = sum_of(hn::Add(sums[i], more[i]));
  return totals;
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
