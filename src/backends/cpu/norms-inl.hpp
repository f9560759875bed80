// Sums of products over a run of values, and scaling to unit length. Included once per Highway
// target.
#include "backends/maps.hpp"

#if defined(NEARMOST_CPU_NORMS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARMOST_CPU_NORMS_INL
#undef NEARMOST_CPU_NORMS_INL
#else
#define NEARMOST_CPU_NORMS_INL
#endif

#include <hwy/highway.h>

#include "backends/cpu/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

/// The sum of (factor * left) * (factor * right), in float64.
template <class Left, class Right>
HWY_INLINE double product_of(const Left* left, const Right* right, int64_t width,
                             double factor = 1) {
  constexpr int64_t kChains = 4;
  double sum = 0;
  int64_t column = 0;
  if (width >= kDoubleLanes && factor == 1) {
    DoubleVector chains[kChains] = {hn::Zero(Doubles()), hn::Zero(Doubles()), hn::Zero(Doubles()),
                                    hn::Zero(Doubles())};
    for (; column + kChains * kDoubleLanes <= width; column += kChains * kDoubleLanes) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < kChains; ++i) {
        const int64_t at = column + i * kDoubleLanes;
        if (i * kDoubleLanes * sizeof(Left) % 64 == 0) {
          prefetch_ahead(left + at);
          prefetch_ahead(right + at);
        }
        chains[i] = hn::MulAdd(load_doubles(left + at), load_doubles(right + at), chains[i]);
      }
    }
    for (; column + kDoubleLanes <= width; column += kDoubleLanes) {
      chains[0] = hn::MulAdd(load_doubles(left + column), load_doubles(right + column), chains[0]);
    }
    sum = sum_of(hn::Add(hn::Add(chains[0], chains[1]), hn::Add(chains[2], chains[3])));
  }
  for (; column < width; ++column) sum += (left[column] * factor) * (right[column] * factor);
  return sum;
}

template <class Value>
HWY_INLINE Partial products_in_range(const Value* a, const Value* b, int64_t count) {
  return sum_in_range<Value>(
      a == b, [&](double factor) HWY_ATTR { return product_of(a, b, count, factor); });
}

/// `out` may be `values`.
template <class Value>
HWY_INLINE void write_unit(const Value* values, int64_t count, const Partial& squares, Value* out) {
  const Scaling<Value> scaling = to_unit_length<Value>(squares);
  for (int64_t i = 0; i < count; ++i) out[i] = values[i] * scaling.before * scaling.after;
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
