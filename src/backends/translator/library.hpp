// What kernels take from the standard library, and the arithmetic that a device may lack. Only the
// translator reads this: `native` is its own, and these names stand in for the host's.
#pragma once

#include "backends/translator/soft_float.hpp"

namespace nearmost::library {

inline constexpr float kFloatInfinity = from_bits<float>(0x7F800000U);
inline constexpr double kInfinity = from_bits<double>(kInfinityBits);
inline constexpr double kNotANumber = from_bits<double>(kNanBits);
inline constexpr double kLargestDouble = from_bits<double>(kInfinityBits - 1);

template <class T, T Value>
struct integral_constant {
  static constexpr T value = Value;
};

template <class T>
inline constexpr bool is_emulated = std::is_same_v<T, double> && !kHasFloat64;

inline uint64_t bits_of(double value) { return from_bits<uint64_t>(value); }

inline int count_bits(uint32_t bits) { return native<uint32_t>("count_bits", bits); }

inline int leading_zeros(uint64_t bits) {
  const auto high = static_cast<uint32_t>(bits >> 32U);
  const uint32_t word = high != 0 ? high : static_cast<uint32_t>(bits);
  return native<uint32_t>("leading_zeros", word) + (high != 0 ? 0 : 32);
}

// ---- Comparing. WGSL may assume that there is no NaN, and take the least float32s for 0, so it
// goes by the bits. ----

template <class T>
bool isnan(T value) {
  if constexpr (sizeof(T) == 4) return (from_bits<uint32_t>(value) & 0x7FFFFFFFU) > 0x7F800000U;
  return size_bits(bits_of(value)) > kInfinityBits;
}

template <class T>
auto rank_of(T value) {
  if constexpr (sizeof(T) == 8) return order_of(bits_of(value));
  const int bits = from_bits<int>(value);
  return bits < 0 ? -(bits & 0x7FFFFFFF) : bits;
}

template <class T>
bool is_less(T a, T b) {
  return !isnan(a) && !isnan(b) && rank_of(a) < rank_of(b);
}

template <class T>
bool is_at_most(T a, T b) {
  return !isnan(a) && !isnan(b) && rank_of(a) <= rank_of(b);
}

template <class T>
bool is_equal(T a, T b) {
  return !isnan(a) && !isnan(b) && rank_of(a) == rank_of(b);
}

template <class T>
T smaller(T a, T b) {
  if (std::is_integral_v<T> || is_emulated<T> || (is_known(a) && is_known(b))) return b < a ? b : a;
  return native<T>("min", a, b);
}

template <class T>
T larger(T a, T b) {
  if (std::is_integral_v<T> || is_emulated<T> || (is_known(a) && is_known(b))) return a < b ? b : a;
  return native<T>("max", a, b);
}

template <class T>
T fmax(T a, T b) {
  return a < b || isnan(a) ? b : a;
}

template <class T>
T fabs(T value) {
  if constexpr (is_emulated<T>) return from_bits<double>(size_bits(bits_of(value)));
  return native<T>("abs", value);
}

inline float fabsf(float value) { return fabs(value); }

// ---- float64's arithmetic ----

/// The same value, from which a compiler cannot tell how it was made, and so cannot reorder that.
template <class T>
T settled(T value) {
  if (kAreFloatsStrict || is_emulated<T>) return value;
  if constexpr (sizeof(T) == 4)
    return from_bits<T>(from_bits<uint32_t>(value) ^ native<uint32_t>("zero32"));
  return from_bits<T>(bits_of(value) ^ native<uint64_t>("zero64"));
}

inline double wide_sum(double a, double b) {
  if (!kHasFloat64) return from_bits<double>(sum_of(bits_of(a), bits_of(b)));
  return settled(native<double>("+", a, b));
}

inline double wide_product(double a, double b) {
  if (is_known(b) && b == 1) return a;
  if (!kHasFloat64) return from_bits<double>(product_of(bits_of(a), bits_of(b)));
  return settled(native<double>("*", a, b));
}

/// Far enough from both ends of the range for `fma` to be exact.
inline bool is_midway(double value) {
  return size_bits(bits_of(value)) - bits_of(0x1p-400) < bits_of(0x1p400) - bits_of(0x1p-400);
}

// Vulkan promises no more than float32's accuracy of a quotient or a root, so both are refined.

inline double wide_quotient(double a, double b) {
  if (!kHasFloat64 || !is_midway(b) || !(is_midway(a) || bits_of(a) == 0))
    return from_bits<double>(quotient_of(bits_of(a), bits_of(b)));
  const double rough = settled(native<double>("/", 1.0, b));
  const double inverse = rough + rough * (1 - b * rough);
  const double first = a * inverse;
  return first + fma(-first, b, a) * inverse;
}

template <class T>
T sqrt(T value) {
  if (sizeof(T) == 4 || (kHasFloat64 && kAreFloatsStrict)) return native<T>("sqrt", value);
  if (!kHasFloat64 || !is_midway(value) || value < 0)
    return from_bits<double>(square_root_of(bits_of(value)));
  const double first = settled(native<T>("sqrt", value));
  const double half_inverse = settled(native<T>("/", 0.5, first));
  const double second = first + (value - first * first) * half_inverse;
  return second + fma(-second, second, value) * half_inverse;
}

inline float sqrtf(float value) { return sqrt(value); }

/// In float64 it is as if fused only where the sum cancels, which is all that it is used for: the
/// halves of two values multiply exactly.
template <class T>
T fma(T a, T b, T c) {
  if (sizeof(T) == 4 || (kHasFloat64 && kAreFloatsStrict)) return native<T>("fma", a, b, c);
  const double a_high = from_bits<double>(bits_of(a) >> 27U << 27U);
  const double b_high = from_bits<double>(bits_of(b) >> 27U << 27U);
  return a_high * b_high + c + a_high * (b - b_high) + (a - a_high) * b_high +
         (a - a_high) * (b - b_high);
}

// A device may take a float32 below the normal ones for zero, so those are converted by their bits.

inline double widen(float value) {
  if (!kHasFloat64) return from_bits<double>(widened(from_bits<uint32_t>(value)));
  const uint32_t size = from_bits<uint32_t>(value) & 0x7FFFFFFFU;
  if (size - 1 >= 0x7FFFFFU) return native<double>("convert", value);
  return size * (size == from_bits<uint32_t>(value) ? 0x1p-149 : -0x1p-149);
}

inline float narrow(double value) {
  if (!kHasFloat64) return from_bits<float>(narrowed(bits_of(value)));
  if (size_bits(bits_of(value)) >= bits_of(0x1p-126)) return native<float>("convert", value);
  // The last digit of the sum is worth the least float32.
  const auto size = static_cast<uint32_t>(bits_of(fabs(value) + 0x1p-97));
  return from_bits<float>(size | static_cast<uint32_t>(bits_of(value) >> 63U << 31U));
}

template <class T>
double integer_to_wide(T value) {
  const auto bits = static_cast<uint64_t>(value);
  return from_bits<double>(from_integer(value < 0 ? 0 - bits : bits, value < 0));
}

inline int64_t wide_to_integer(double value) { return to_integer(bits_of(value)); }

// ---- Functions ----

/// Of a finite value that is not 0.
inline int ilogb(double value) { return unpack_normal(size_bits(bits_of(value))).power + 52; }

inline double scalbn(double value, int power) {
  const uint64_t size = size_bits(bits_of(value));
  const Unpacked number = unpack<52, -1074>(size);
  const uint64_t scaled = pack<52, -1074>({number.digits, number.power + power});
  return from_bits<double>(bits_of(value) ^ (size < kInfinityBits ? size ^ scaled : 0));
}

/// Of a value from 0 to 2^62.
inline double ceil(double value) {
  const auto whole = static_cast<int64_t>(value);
  return whole + (whole < value ? 1 : 0);
}

/// From a value above 0, towards 0.
template <class T>
T nextafter(T value, T /*zero*/) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  return from_bits<T>(from_bits<Bits>(value) - 1);
}

inline constexpr double kLn2High = 0x1.62e42feep-1;
inline constexpr double kLn2Low = 0x1.a39ef35793c76p-33;

template <class T>
T exp(T value) {
  if (!(value > (sizeof(T) == 4 ? T{-104} : T{-746}))) return isnan(value) ? value : 0;
  if constexpr (sizeof(T) == 4) return native<T>("exp2", value * 1.44269504F);
  if (value > 710) return kInfinity;
  const int twos = static_cast<int>(value * 1.4426950408889634 + 2000.5) - 2000;
  const double rest = value - twos * kLn2High - twos * kLn2Low;
  // Taylor's series, times 13!, which makes its factors integers.
  double sum = 1;
  int64_t factor = 1;
  for (int term = 13; term > 0; --term) sum = sum * rest + (factor *= term);
  return scalbn(sum * (1 / 6227020800.0), twos);
}

/// Of a finite value above 0, by the series of 2 atanh.
inline double log(double value) {
  constexpr int64_t kOddFactors = 14549535;  // the least common multiple of 1, 3, ..., 21
  const int twos = ilogb(value) + (unpack_normal(bits_of(value)).digits >> 48U > 22 ? 1 : 0);
  const double near_one = scalbn(value, -twos);
  const double ratio = (near_one - 1) / (near_one + 1);
  const double square = ratio * ratio;
  double sum = 0;
  for (int odd = 21; odd > 0; odd -= 2) sum = sum * square + kOddFactors / odd;
  return twos * kLn2High + (sum * ratio * (2.0 / kOddFactors) + twos * kLn2Low);
}

/// Of a value that is not negative, to a power above 0.
template <class T>
T pow(T value, T power) {
  if (!(value > 0 && value < T{kInfinity})) return value;
  if constexpr (sizeof(T) == 4) return native<T>("exp2", power * native<T>("log2", value));
  return exp(power * log(value));
}

}  // namespace nearmost::library
