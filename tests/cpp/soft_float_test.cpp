// float64 on bits, against the processor's own.
#include "backends/translator/soft_float.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace nearmost::soft {
namespace {

constexpr int kTrials = 300'000;

/// Bits with long runs of zeros and ones, which make ties and carries, and any kind of exponent.
class Numbers {
 public:
  uint64_t next() {
    const uint64_t digits =
        random_() % 2 == 0 ? random_() : (random_() >> random_() % 64) << random_() % 64;
    const uint64_t kinds[] = {0, 1, 2046, 2047, 1023, field_ + random_() % 60, field_, random_()};
    field_ = kinds[random_() % std::size(kinds)] % 2048;
    return (random_() & kSignBit) | field_ << 52U | (random_() % 4 == 0 ? ~digits : digits) >> 12U;
  }

 private:
  std::mt19937_64 random_{1};
  uint64_t field_ = 0;
};

bool is_same(uint64_t bits, double expected) {
  return std::isnan(expected) ? std::isnan(from_bits<double>(bits))
                              : bits == from_bits<uint64_t>(expected);
}

TEST(SoftFloat, ArithmeticIsCorrectlyRounded) {
  Numbers numbers;
  for (int trial = 0; trial < kTrials; ++trial) {
    const uint64_t a = numbers.next();
    const uint64_t b = numbers.next();
    const auto x = from_bits<double>(a);
    const auto y = from_bits<double>(b);
    ASSERT_TRUE(is_same(sum_of(a, b), x + y)) << std::hexfloat << x << " + " << y;
    ASSERT_TRUE(is_same(product_of(a, b), x * y)) << std::hexfloat << x << " * " << y;
    ASSERT_TRUE(is_same(quotient_of(a, b), x / y)) << std::hexfloat << x << " / " << y;
    ASSERT_TRUE(is_same(square_root_of(a), std::sqrt(x))) << std::hexfloat << x;
    ASSERT_TRUE(std::isunordered(x, y) || (order_of(a) < order_of(b)) == (x < y))
        << x << " < " << y;
  }
}

TEST(SoftFloat, ConversionsAreCorrectlyRounded) {
  Numbers numbers;
  for (int trial = 0; trial < kTrials; ++trial) {
    const uint64_t bits = numbers.next();
    const auto single = static_cast<uint32_t>(bits >> 32U);
    ASSERT_TRUE(is_same(widened(single), from_bits<float>(single))) << single;
    const double any = std::ldexp(from_bits<double>(bits), trial % 300 - 160);
    ASSERT_TRUE(is_same(widened(narrowed(from_bits<uint64_t>(any))), static_cast<float>(any)))
        << std::hexfloat << any;
    const uint64_t whole = bits >> trial % 64;
    ASSERT_TRUE(is_same(from_integer(whole, true), -static_cast<double>(whole))) << whole;
    ASSERT_TRUE(!(std::abs(any) < 0x1p63) ||
                to_integer(from_bits<uint64_t>(any)) == static_cast<int64_t>(any))
        << any;
  }
}

}  // namespace
}  // namespace nearmost::soft
