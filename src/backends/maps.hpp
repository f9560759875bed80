// The element-wise and row-wise operations, as kernels see them.
#pragma once

#include <cmath>
#include <type_traits>

#include "core/element.hpp"
#include "core/matrix.hpp"

namespace nearmost {

/// Over `count` dense elements. `out` may be an input.
struct ElementMap {
  enum class Kind : uint8_t { relu, add, scale };

  Kind kind = Kind::relu;
  DType dtype = DType::float32;
  int64_t count = 0;
  const void* a = nullptr;
  const void* b = nullptr;
  double factor = 1;
  void* out = nullptr;

  template <Kind Form, class Real>
  NEARMOST_SHARED Real apply(Real first, Real second) const {
    if constexpr (Form == Kind::relu) return first < 0 ? 0 : first;
    if constexpr (Form == Kind::add) return first + second;
    return static_cast<Real>(first * factor);  // the factor may be beyond float32's range
  }
};

/// A sum that may be beyond float64's range: sum * e^shift for softmax, else sum * 2^shift.
struct alignas(16) Partial {
  double sum;
  double shift;
};

/// x * before * after, in two steps since one factor might not fit the type.
template <class Real>
struct Scaling {
  Real before;
  Real after;
};

/// Rows of at most `piece` columns are done in one phase, `whole`. Longer ones are cut into pieces,
/// which are reduced to partials, combined into each row's first partial, and then written.
struct RowMap {
  enum class Kind : uint8_t { normalize, softmax, dot };
  enum class Phase : uint8_t { whole, reduce, combine, write };

  Kind kind = Kind::normalize;
  Phase phase = Phase::whole;
  Matrix a;
  Matrix b;             ///< for dot, of the same type
  void* out = nullptr;  ///< dense; it may be `a`
  int64_t piece = 0;
  int64_t pieces = 1;
  Partial* partials = nullptr;  ///< [rows, pieces]
};

/// Calls `visit` with one of an enumeration's three values as a constant.
template <class Kind, class Visit>
auto with_one_of_three(Kind kind, Visit visit) {
  if (kind == Kind{0}) return visit(std::integral_constant<Kind, Kind{0}>());
  if (kind == Kind{1}) return visit(std::integral_constant<Kind, Kind{1}>());
  return visit(std::integral_constant<Kind, Kind{2}>());
}

/// Sums products of float64 values without leaving its range. `sum_scaled(factor)` sums them with
/// each value multiplied by `factor`. Only squares need to keep tiny terms.
template <class T, class SumScaled>
NEARMOST_SHARED Partial sum_in_range(bool is_squares, SumScaled sum_scaled) {
  const double sum = sum_scaled(1.0);
  if constexpr (std::is_same_v<T, double>) {
    if (!(fabs(sum) < 0x1p900)) {
      // Infinity times a value that the scaling took to zero would be NaN.
      const double scaled = sum_scaled(0x1p-600);
      return {scaled == scaled ? scaled : sum, 1200};
    }
    if (is_squares && sum < 0x1p-900) return {sum_scaled(0x1p600), -1200};
  }
  return {sum, 0};
}

/// The part's sum, restated at a shift that is at least its own.
NEARMOST_SHARED double sum_at(RowMap::Kind kind, const Partial& part, double shift) {
  if (part.shift == shift) return part.sum;
  if (kind == RowMap::Kind::softmax) return part.sum * exp(part.shift - shift);
  return scalbn(part.sum, static_cast<int>(part.shift - shift));
}

NEARMOST_SHARED double dot_of(const Partial& total) {
  return total.shift == 0 ? total.sum : scalbn(total.sum, static_cast<int>(total.shift));
}

template <class Real>
NEARMOST_SHARED Scaling<Real> to_unit_length(const Partial& squares) {
  if (squares.sum == 0) return {1, 1};
  const double inverse = 1 / sqrt(squares.sum);
  if constexpr (std::is_same_v<Real, double>) {
    return {squares.shift == 0 ? 1 : (squares.shift > 0 ? 0x1p-600 : 0x1p600), inverse};
  } else {
    const double before = inverse > 0x1p100 ? 0x1p64 : (inverse < 0x1p-100 ? 0x1p-64 : 1);
    return {static_cast<float>(before), static_cast<float>(inverse / before)};
  }
}

}  // namespace nearmost
