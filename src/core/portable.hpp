// Small helpers for code that the host compiler, nvcc and backends/translator all read.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>

#ifdef __CUDACC__
#define NEARMOST_SHARED __host__ __device__ __forceinline__
// Before a shared template whose callback may exist on one side only.
#define NEARMOST_EITHER_SIDE _Pragma("nv_exec_check_disable")
#else
#define NEARMOST_EITHER_SIDE
#define NEARMOST_SHARED inline __attribute__((always_inline))
#endif
#ifndef __CUDA_ARCH__
#define NEARMOST_ON_CPU
#endif

namespace nearmost {

using std::int16_t;
using std::int32_t;
using std::int64_t;
using std::int8_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

inline constexpr float kFloatInfinity = std::numeric_limits<float>::infinity();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kLargestDouble = std::numeric_limits<double>::max();

template <class To, class From>
NEARMOST_SHARED To from_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

NEARMOST_SHARED int count_bits(uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __popc(bits);
#else
  return __builtin_popcount(bits);
#endif
}

inline int leading_zeros(uint64_t bits) { return std::countl_zero(bits); }

/// Neither may be NaN. Unlike fmin and fmax, these are one instruction on every processor.
template <class T>
NEARMOST_SHARED T smaller(T a, T b) {
#ifdef __CUDA_ARCH__
  return min(a, b);
#else
  return b < a ? b : a;
#endif
}

template <class T>
NEARMOST_SHARED T larger(T a, T b) {
#ifdef __CUDA_ARCH__
  return max(a, b);
#else
  return a < b ? b : a;
#endif
}

NEARMOST_SHARED constexpr int64_t divide_up(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

NEARMOST_SHARED constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

template <class T>
NEARMOST_SHARED int64_t count_below(const T* sorted, int64_t count, const T& value) {
  int64_t low = 0;
  while (count > 0) {
    const int64_t half = count / 2;
    const bool is_below = sorted[low + half] < value;
    low += is_below ? half + 1 : 0;
    count = is_below ? count - half - 1 : half;
  }
  return low;
}

}  // namespace nearmost
