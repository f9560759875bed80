// Reading a row of any stored type, and placing it in a frame. Included once per Highway target.
#include <algorithm>
#include <vector>

#include "backends/bounds.hpp"
#include "core/element.hpp"

#if defined(NEARMOST_CPU_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARMOST_CPU_ROWS_INL
#undef NEARMOST_CPU_ROWS_INL
#else
#define NEARMOST_CPU_ROWS_INL
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Doubles = hn::ScalableTag<double>;
using FloatVector = hn::Vec<Floats>;
using DoubleVector = hn::Vec<Doubles>;
inline constexpr int64_t kFloatLanes = hn::MaxLanes(Floats());
inline constexpr int64_t kDoubleLanes = hn::MaxLanes(Doubles());

HWY_INLINE DoubleVector load_doubles(const double* values) { return hn::LoadU(Doubles(), values); }

HWY_INLINE DoubleVector load_doubles(const float* values) {
  return hn::PromoteTo(Doubles(), hn::LoadU(hn::Rebind<float, Doubles>(), values));
}

/// For loops that are bound by memory: the hardware's own prefetching stops at each page's end.
HWY_INLINE void prefetch_ahead(const void* address) {
  constexpr uintptr_t kBytesAhead = 4096;
  // An integer, since it may be past the array, where no pointer may point.
  const uintptr_t ahead = reinterpret_cast<uintptr_t>(address) + kBytesAhead;
  __builtin_prefetch(reinterpret_cast<const void*>(ahead));  // NOLINT(performance-no-int-to-ptr)
}

template <class Vector>
HWY_INLINE auto sum_of(Vector vector) {
  return hn::GetLane(hn::SumOfLanes(hn::DFromV<Vector>(), vector));
}

/// Gives rows as `Value`s: double for float64 rows, else float, which holds every other type
/// exactly. Kernels are thus built for two types and not for six. The bit metrics read their
/// uint8 rows as they are.
template <class Value>
class RowReader {
 public:
  /// It reads at most `most_columns` at a time, or else whole rows.
  explicit RowReader(const Matrix& rows, int64_t most_columns = INT64_MAX)
      : rows_(rows),
        row_bytes_(rows.width * size_of(rows.dtype)),
        stride_bytes_(rows.stride * size_of(rows.dtype)),
        widened_(rows.dtype == dtype_of<Value>() ? 0 : std::min(rows.width, most_columns)) {}

  /// Valid until the next read.
  HWY_INLINE const Value* read(int64_t row) { return read(row, 0, rows_.width); }

  HWY_INLINE const Value* read(int64_t row, int64_t first, int64_t columns) {
    if (widened_.empty()) return rows_.row<Value>(row) + first;
    if constexpr (std::is_same_v<Value, float>) widen(row, first, columns);
    return widened_.data();
  }

  HWY_INLINE void prefetch(int64_t row) const {
    constexpr int64_t kLine = 64;
    constexpr int64_t kMostBytes = 4096;  // the hardware follows a longer row by itself
    const char* start = static_cast<const char*>(rows_.data) + row * stride_bytes_;
    const int64_t bytes = std::min(row_bytes_, kMostBytes);
    for (int64_t offset = 0; offset < bytes; offset += kLine) __builtin_prefetch(start + offset);
    __builtin_prefetch(start + bytes - 1);
  }

 private:
  void widen(int64_t row, int64_t first, int64_t columns) {
    if (rows_.dtype == DType::float16) widen_from(rows_.row<Float16>(row) + first, columns);
    if (rows_.dtype == DType::bfloat16) widen_from(rows_.row<BFloat16>(row) + first, columns);
    if (rows_.dtype == DType::int8) widen_from(rows_.row<int8_t>(row) + first, columns);
    if (rows_.dtype == DType::uint8) widen_from(rows_.row<uint8_t>(row) + first, columns);
  }

  template <class T>
  void widen_from(const T* HWY_RESTRICT row, int64_t width) {
    float* HWY_RESTRICT widened = widened_.data();
    int64_t column = 0;
    // The compiler vectorises the other types. Targets without the instruction are left out, since
    // Highway's stand-in turns infinity and NaN into numbers.
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64
    if constexpr (std::is_same_v<T, Float16>) {
      const hn::Rebind<hwy::float16_t, Floats> halves;
      for (; column + kFloatLanes <= width; column += kFloatLanes) {
        const auto loaded =
            hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(row + column));
        hn::StoreU(hn::PromoteTo(Floats(), loaded), Floats(), widened + column);
      }
    }
#endif
    for (; column < width; ++column) widened[column] = static_cast<float>(value_of(row[column]));
  }

  Matrix rows_;
  int64_t row_bytes_;
  int64_t stride_bytes_;
  std::vector<Value> widened_;
};

/// Writes float((weight * row - centre) * unit), and zeros up to the padded width. With no centre,
/// writes float(weight * row).
template <class Value>
void place(const Frame& frame, const Value* row, double weight, bool centred, float* placed) {
  const Doubles doubles;
  const int64_t width = frame.width;
  const double* centre = frame.centre;
  const double unit = centred ? frame.unit : 1;
  int64_t column = 0;
  for (; column + kDoubleLanes <= width; column += kDoubleLanes) {
    const DoubleVector origin = centred ? load_doubles(centre + column) : hn::Zero(doubles);
    const DoubleVector moved =
        hn::MulSub(load_doubles(row + column), hn::Set(doubles, weight), origin);
    const hn::Rebind<float, Doubles> narrow;
    hn::StoreU(hn::DemoteTo(narrow, hn::Mul(moved, hn::Set(doubles, unit))), narrow,
               placed + column);
  }
  for (; column < width; ++column) {
    placed[column] =
        static_cast<float>((row[column] * weight - (centred ? centre[column] : 0)) * unit);
  }
  std::fill(placed + width, placed + round_up(width, kColumnPadding), 0.0F);
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
