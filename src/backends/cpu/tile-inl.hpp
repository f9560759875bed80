// The register tile: a strip of rows against a panel of transposed ones. Included once per Highway
// target.
#include <array>

#include "backends/pairs.hpp"

#if defined(NEARMOST_CPU_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARMOST_CPU_TILE_INL
#undef NEARMOST_CPU_TILE_INL
#else
#define NEARMOST_CPU_TILE_INL
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "backends/cpu/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

template <class Value>
class RegisterTile {
 public:
  using Lanes = hn::ScalableTag<Value>;
  using Vector = hn::Vec<Lanes>;
  // As many sums as leave room for the operands.
  static constexpr int kVectors = HWY_TARGET == HWY_AVX2 ? 2 : 4;
  static constexpr int kStripRows = HWY_TARGET == HWY_AVX3 ? 6 : 5;
  static constexpr int64_t kLanes = hn::MaxLanes(Lanes());
  static constexpr int64_t kPanelRows = kVectors * kLanes;

  /// One column of a panel's rows, or one strip row's sums against them.
  struct alignas(sizeof(Vector)) Line {
    std::array<Value, kPanelRows> values;

    HWY_INLINE Vector load(int v) const { return hn::Load(Lanes(), &values[v * kLanes]); }
    HWY_INLINE void store(int v, Vector vector) { hn::Store(vector, Lanes(), &values[v * kLanes]); }
  };

  Vector sums[kStripRows][kVectors];

  // NOLINTNEXTLINE(modernize-use-equals-default): a default one misses the target's flags
  HWY_INLINE RegisterTile() {}

  /// Sets the sums to those of the columns from `begin` to `end`.
  template <Step Kind, bool CountsAtOnce = false>
  HWY_INLINE void run(const Value* const (&strip)[kStripRows], const Line* panel, int64_t begin,
                      int64_t end, Value p = 0) {
#if HWY_TARGET == HWY_AVX3
    if constexpr (Kind == Step::bits && !CountsAtOnce) {
      if (__builtin_cpu_supports("avx512vpopcntdq"))
        return run<Kind, true>(strip, panel, begin, end);
    }
#endif
#pragma GCC unroll 32
    for (int i = 0; i < kStripRows * kVectors; ++i)
      sums[i / kVectors][i % kVectors] = hn::Zero(Lanes());
    for (int64_t column = begin; column < end; ++column) {
#pragma GCC unroll 8
      for (int i = 0; i < kStripRows; ++i) {
        const Vector value = hn::Set(Lanes(), strip[i][column]);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v)
          sums[i][v] = step<Kind, CountsAtOnce>(sums[i][v], value, panel[column].load(v), p);
      }
    }
  }

  /// Takes in the sums of other columns.
  template <Step Kind>
  HWY_INLINE void join(const Line* other) {
#pragma GCC unroll 32
    for (int at = 0; at < kStripRows * kVectors; ++at) {
      Vector& sum = sums[at / kVectors][at % kVectors];
      const Vector more = other[at / kVectors].load(at % kVectors);
      sum = Kind == Step::largest ? hn::Max(sum, more) : hn::Add(sum, more);
    }
  }

 private:
  template <Step Kind, bool CountsAtOnce>
  HWY_INLINE static Vector step(Vector sum, Vector a, Vector b, Value p) {
    if constexpr (CountsAtOnce) {
      // One instruction does not earn a Highway target of its own.
      Vector bits = hn::Xor(a, b);
      asm("vpopcntd %0, %0" : "+v"(bits.raw));
      return hn::Add(sum, bits);
    } else if constexpr (Kind == Step::bits) {
      return hn::Add(sum, hn::PopulationCount(hn::Xor(a, b)));
    } else {
      const Vector difference = hn::Sub(b, a);
      if constexpr (Kind == Step::product) return hn::MulAdd(a, b, sum);
      if constexpr (Kind == Step::squares) return hn::MulAdd(difference, difference, sum);
      if constexpr (Kind == Step::absolute) return hn::Add(sum, hn::Abs(difference));
      if constexpr (Kind == Step::largest) return hn::Max(sum, hn::Abs(difference));
      if constexpr (Kind == Step::unequal)
        return hn::IfThenElse(hn::Eq(a, b), sum, hn::Add(sum, hn::Set(Lanes(), 1)));
      if constexpr (Kind == Step::power) return hn::Add(sum, raise(hn::Abs(difference), p));
    }
  }

  HWY_NOINLINE static Vector raise(Vector size, Value p) {
    const Lanes lanes;
    const Vector least = hn::Set(lanes, std::numeric_limits<Value>::min());
    const Vector exponent = hn::Mul(hn::Log(lanes, hn::Max(size, least)), hn::Set(lanes, p));
    // Results too small to matter become 0, since denormal ones are slow.
    const Vector lowest = hn::Set(lanes, sizeof(Value) == 4 ? -85 : -700);
    return hn::IfThenZeroElse(hn::Lt(exponent, lowest), hn::Exp(lanes, hn::Max(exponent, lowest)));
  }
};

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
