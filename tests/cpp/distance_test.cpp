// Conversions and keys.
#include "core/distance.hpp"

#include "oracle.hpp"

namespace nearmost::test {
namespace {

TEST(Float16, EveryValueConverts) {
  for (int bits = 0; bits < 0x10000; ++bits) {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    const double finite =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    const float value = value_of(Float16{static_cast<uint16_t>(bits)});
    ASSERT_EQ(std::isnan(value), exponent == 31 && fraction != 0);
    if (std::isnan(value)) continue;
    ASSERT_EQ(value, (bits >> 15 != 0 ? -1 : 1) * (exponent == 31 ? kInfinity : finite));
  }
}

TEST(Keys, OrderAndRoundAsTheReturnedDistancesDo) {
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  for (int trial = 0; trial < 10'000; ++trial) {
    const double a = std::ldexp(normal(random), static_cast<int>(random() % 100) - 50);
    const double b = trial % 2 == 0 ? normal(random) : a * (1 + 1e-7 * normal(random));
    ASSERT_EQ((Neighbor{key_of(a, false), 0}.distance()), static_cast<float>(a));
    ASSERT_EQ((Neighbor{key_of(a, true), 0}.distance()), a);
    ASSERT_EQ(key_of(a, false) < key_of(b, false), static_cast<float>(a) < static_cast<float>(b));
  }
  EXPECT_EQ(key_of(1 + 0x1p-24, false), key_of(1, false));  // a half rounds to even
  EXPECT_EQ(key_of(-0.0, true), key_of(0.0, true));
  EXPECT_LT((Neighbor{key_of(kInfinity, false), 5}), Neighbor::none());
}

}  // namespace
}  // namespace nearmost::test
