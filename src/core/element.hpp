// Element types: their C++ types, exact conversion to float64, and dispatch on a DType.
#pragma once

#include <cmath>
#include <type_traits>

#include "core/portable.hpp"
#include "nearmost/array.hpp"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

namespace nearmost {

struct Float16 {
  uint16_t bits;
};

struct BFloat16 {
  uint16_t bits;
};

/// A byte that is true when it is not zero. Reading other values than 0 and 1 as a C++ bool would
/// be undefined.
struct Boolean {
  uint8_t bits;
};

/// The type in which rows of T are computed and returned.
template <class T>
using RealFor = std::conditional_t<std::is_same_v<T, double>, double, float>;

NEARMOST_SHARED float value_of(Float16 half) {
#ifdef __CUDA_ARCH__
  return __half2float(__ushort_as_half(half.bits));
#else
  const uint32_t magnitude = half.bits & 0x7FFFU;
  const uint32_t exponent_shift = magnitude >= 0x7C00U ? 224U : 112U;  // infinity stays infinite
  const float value = magnitude < 0x400U
                          ? static_cast<float>(magnitude) * 0x1p-24F
                          : from_bits<float>((magnitude << 13U) + (exponent_shift << 23U));
  return (half.bits & 0x8000U) != 0 ? -value : value;
#endif
}

NEARMOST_SHARED float value_of(BFloat16 half) {
  return from_bits<float>(static_cast<uint32_t>(half.bits) << 16U);
}

NEARMOST_SHARED uint8_t value_of(Boolean flag) { return flag.bits != 0 ? 1 : 0; }

template <class T>
NEARMOST_SHARED T value_of(T value) {
  return value;
}

/// Whether no value is NaN or has a magnitude above `bound`. A plain loop, for rare cases.
template <class T>
NEARMOST_SHARED bool all_within(const T* row, int64_t width, double bound) {
  for (int64_t column = 0; column < width; ++column) {
    const double value = value_of(row[column]);
    if (!(value <= bound && -value <= bound)) return false;
  }
  return true;
}

/// Whether every integer as far from zero as `value` is a float64.
template <class T>
NEARMOST_SHARED bool fits_float64(T value) {
  constexpr int64_t kLargest = int64_t{1} << 53;
  if constexpr (std::is_same_v<T, int64_t>) return value >= -kLargest && value <= kLargest;
  if constexpr (std::is_same_v<T, uint64_t>) return value <= static_cast<uint64_t>(kLargest);
  return true;
}

/// The type in which rows of `dtype` are kept.
constexpr DType stored_as(DType dtype) {
  if (dtype <= DType::uint8) return dtype;
  if (dtype == DType::boolean) return DType::uint8;
  return dtype <= DType::uint16 ? DType::float32 : DType::float64;
}

/// The type of results, and of the wider of two inputs that differ.
constexpr DType result_type(DType a, DType b = DType::float32) {
  return stored_as(a) == DType::float64 || stored_as(b) == DType::float64 ? DType::float64
                                                                          : DType::float32;
}

/// The type in which a kernel reads both of two inputs.
constexpr DType common_type(DType a, DType b) {
  return stored_as(a) == stored_as(b) ? stored_as(a) : result_type(a, b);
}

constexpr bool is_integer(DType dtype) { return dtype >= DType::int8 && dtype != DType::boolean; }

/// Calls `visit` with a value of the C++ type of `dtype`, which is one of the six stored types.
NEARMOST_EITHER_SIDE
template <class Visit>
NEARMOST_SHARED auto with_stored_type(DType dtype, Visit&& visit) {
  switch (dtype) {
    case DType::float16:
      return visit(Float16{});
    case DType::bfloat16:
      return visit(BFloat16{});
    case DType::float64:
      return visit(double{});
    case DType::int8:
      return visit(int8_t{});
    case DType::uint8:
      return visit(uint8_t{});
    default:
      return visit(float{});
  }
}

template <class Visit>
auto with_any_type(DType dtype, Visit&& visit) {
  switch (dtype) {
    case DType::boolean:
      return visit(Boolean{});
    case DType::int16:
      return visit(int16_t{});
    case DType::uint16:
      return visit(uint16_t{});
    case DType::int32:
      return visit(int32_t{});
    case DType::uint32:
      return visit(uint32_t{});
    case DType::int64:
      return visit(int64_t{});
    case DType::uint64:
      return visit(uint64_t{});
    default:
      return with_stored_type(dtype, visit);
  }
}

/// Calls `visit` with values of both types. `to` is `stored_as(from)`, a float type that holds it,
/// int64 for ids, or `from` itself.
template <class Visit>
void with_conversion(DType from, DType to, Visit&& visit) {
  with_any_type(from, [&](auto source) {
    using From = decltype(source);
    if (to == from) return visit(source, source);
    if (to == DType::float64) return visit(source, double{});
    if constexpr (sizeof(From) <= 2) {
      if (to == DType::float32) return visit(source, float{});
    }
    if constexpr (std::is_integral_v<From>) visit(source, int64_t{});
    if constexpr (std::is_same_v<From, Boolean>) visit(source, uint8_t{});
  });
}

/// Converts one element, and says whether the result is a finite copy of it.
template <class From, class To>
NEARMOST_SHARED bool convert_element(From from, To& to) {
  if constexpr (std::is_same_v<From, To>) {
    to = from;
  } else {
    to = static_cast<To>(value_of(from));  // NOLINT(bugprone-signed-char-misuse): a number
  }
  if constexpr (std::is_same_v<To, double>) return fits_float64(from) && fabs(to) <= kLargestDouble;
  if constexpr (std::is_same_v<From, uint64_t> && std::is_signed_v<To>) return to >= 0;
  return true;
}

}  // namespace nearmost
