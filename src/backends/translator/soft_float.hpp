// float64 arithmetic on bits, correctly rounded, for devices that have none of their own.
#pragma once

#include "core/portable.hpp"

namespace nearmost::soft {

inline constexpr uint64_t kSignBit = uint64_t{1} << 63U;
inline constexpr uint64_t kInfinityBits = uint64_t{0x7FF} << 52U;
inline constexpr uint64_t kNanBits = uint64_t{0xFFF} << 51U;

/// digits * 2^power. A last digit of 1 may stand for more that were cut off.
struct Unpacked {
  uint64_t digits;
  int power;
};

inline uint64_t size_bits(uint64_t bits) { return bits & ~kSignBit; }

/// Shifts right, and keeps in the last digit whether anything was lost.
inline uint64_t shift_out(uint64_t digits, int places) {
  const int shift = smaller(places, 63);
  return digits >> shift | (digits >> shift << shift != digits ? 1U : 0U);
}

/// Of a finite number with `Fraction` stored digits, whose least power of two is `Least`.
template <int Fraction, int Least>
Unpacked unpack(uint64_t size) {
  const int field = larger(static_cast<int>(size >> Fraction), 1) - 1;
  return {size - (static_cast<uint64_t>(field) << Fraction), Least + field};
}

/// Its first digit becomes bit 52.
inline Unpacked unpack_normal(uint64_t size) {
  const Unpacked number = unpack<52, -1074>(size);
  const int shift = leading_zeros(number.digits) - 11;
  return {number.digits << shift, number.power - shift};
}

/// Rounds to the nearest, and ties to even. A carry out of the digits raises the exponent.
template <int Fraction, int Least>
uint64_t pack(Unpacked number) {
  constexpr int kInfinityField = 3 - 2 * (Least + Fraction);
  const int power = larger(number.power + 63 - leading_zeros(number.digits) - Fraction, Least);
  const int spare = power - number.power - 2;
  const uint64_t guarded =
      spare > 0 ? shift_out(number.digits, spare) : number.digits << smaller(-spare, 63);
  const uint64_t rounded = (guarded + 1 + (guarded >> 2U & 1U)) >> 2U;
  const auto field = static_cast<uint64_t>(smaller(power - Least, kInfinityField));
  const uint64_t size =
      smaller((field << Fraction) + rounded, uint64_t{kInfinityField} << Fraction);
  return number.digits == 0 ? 0 : size;
}

inline uint64_t sum_of(uint64_t a, uint64_t b) {
  constexpr int kRoom = 9;
  const uint64_t large = size_bits(a) < size_bits(b) ? b : a;
  const uint64_t small = size_bits(a) < size_bits(b) ? a : b;
  const Unpacked first = unpack<52, -1074>(size_bits(large));
  const Unpacked second = unpack<52, -1074>(size_bits(small));
  const uint64_t aligned = shift_out(second.digits << kRoom, first.power - second.power);
  const bool is_difference = (a ^ b) >= kSignBit;
  const uint64_t digits = (first.digits << kRoom) + (is_difference ? 0 - aligned : aligned);
  const uint64_t sign = (digits == 0 ? a & b : large) & kSignBit;
  const uint64_t sum = sign | pack<52, -1074>({digits, first.power - kRoom});
  return size_bits(large) < kInfinityBits ? sum : ((a ^ b) == kSignBit ? kNanBits : large);
}

inline uint64_t product_of(uint64_t a, uint64_t b) {
  constexpr uint64_t kLow = 0xFFFFFFFF;
  const uint64_t large = larger(size_bits(a), size_bits(b));
  const uint64_t small = smaller(size_bits(a), size_bits(b));
  const Unpacked x = unpack_normal(large);
  const Unpacked y = unpack_normal(small);
  const uint64_t low = (x.digits & kLow) * (y.digits & kLow);
  const uint64_t middle =
      (x.digits >> 32U) * (y.digits & kLow) + (x.digits & kLow) * (y.digits >> 32U) + (low >> 32U);
  const uint64_t digits = ((x.digits >> 32U) * (y.digits >> 32U) << 20U) + (middle >> 12U);
  const bool is_cut = (middle & 0xFFFU) != 0 || (low & kLow) != 0;
  const uint64_t size = pack<52, -1074>({digits | (is_cut ? 1U : 0U), x.power + y.power + 44});
  return ((a ^ b) & kSignBit) | (large < kInfinityBits ? size : (small == 0 ? kNanBits : large));
}

inline uint64_t quotient_of(uint64_t a, uint64_t b) {
  constexpr int kStepDigits = 10;
  const uint64_t sign = (a ^ b) & kSignBit;
  const uint64_t top = size_bits(a);
  const uint64_t bottom = size_bits(b);
  if (larger(top, bottom) > kInfinityBits || (top == bottom && (top == 0 || top == kInfinityBits)))
    return kNanBits;
  if (top == kInfinityBits || bottom == 0) return sign | kInfinityBits;
  if (top == 0 || bottom == kInfinityBits) return sign;
  const Unpacked divisor = unpack_normal(bottom);
  Unpacked rest = unpack_normal(top);
  uint64_t digits = 0;
  for (int step = 0; step < 6; ++step) {
    const uint64_t part = (rest.digits << kStepDigits) / divisor.digits;
    rest = {(rest.digits << kStepDigits) - part * divisor.digits, rest.power - kStepDigits};
    digits = (digits << kStepDigits) + part;
  }
  return sign |
         pack<52, -1074>({digits | (rest.digits != 0 ? 1U : 0U), rest.power - divisor.power});
}

/// Digit by digit.
inline uint64_t square_root_of(uint64_t a) {
  constexpr int kDigits = 56;
  if (size_bits(a) == 0 || a == kInfinityBits) return a;
  if (a > kInfinityBits) return kNanBits;
  const Unpacked square = unpack_normal(a);
  const int shift = 10 + (square.power & 1);
  uint64_t unread = square.digits << shift;
  uint64_t rest = 0;
  uint64_t root = 0;
  for (int step = 0; step < kDigits; ++step, unread <<= 2U) {
    rest = rest << 2U | unread >> 62U;
    const bool fits = rest > 4 * root;
    rest -= fits ? 4 * root + 1 : 0;
    root = 2 * root + (fits ? 1 : 0);
  }
  return pack<52, -1074>({root | (rest != 0 ? 1U : 0U), (square.power - shift) / 2 + 32 - kDigits});
}

inline uint64_t widened(uint32_t bits) {
  constexpr uint32_t kInfinite = 0x7F800000;
  const uint32_t size = bits & 0x7FFFFFFFU;
  const Unpacked number = unpack<23, -149>(size);
  const int shift = leading_zeros(number.digits) - 11;
  const uint64_t finite =
      (static_cast<uint64_t>(number.power - shift + 1074) << 52U) + (number.digits << shift);
  return uint64_t{bits >> 31U} << 63U |
         (size == 0 ? 0 : (size < kInfinite ? finite : kInfinityBits | uint64_t{size} << 29U));
}

inline uint32_t narrowed(uint64_t bits) {
  const uint64_t size = pack<23, -149>(unpack<52, -1074>(size_bits(bits)));
  return static_cast<uint32_t>(bits >> 63U << 31U |
                               (size_bits(bits) > kInfinityBits ? 0x7FC00000 : size));
}

inline uint64_t from_integer(uint64_t size, bool is_negative) {
  return (is_negative ? kSignBit : 0) | pack<52, -1074>({size, 0});
}

/// Towards zero, of a number that fits.
inline int64_t to_integer(uint64_t bits) {
  const Unpacked number = unpack<52, -1074>(size_bits(bits));
  const uint64_t size = number.power >= 0 ? number.digits << smaller(number.power, 11)
                                          : number.digits >> smaller(-number.power, 63);
  return static_cast<int64_t>(bits >= kSignBit ? 0 - size : size);
}

/// An integer in the order of the numbers, of which neither zero is the lesser.
inline int64_t order_of(uint64_t bits) {
  const auto size = static_cast<int64_t>(size_bits(bits));
  return bits >= kSignBit ? -size : size;
}

}  // namespace nearmost::soft
