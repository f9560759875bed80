// The CPU's sorter against std::sort, on keys that crowd its buckets.
#include "backends/cpu/sorter.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace nearmost::test {
namespace {

TEST(Sorter, PutsTheLeastInOrderWhateverTheKeys) {
  std::mt19937_64 random(0);
  cpu::Sorter sorter;
  for (int trial = 0; trial < 600; ++trial) {
    std::vector<Neighbor> items(random() % (uint64_t{2} << trial % 13));
    const uint64_t narrowing = random() % 64;
    for (Neighbor& item : items) {
      const uint64_t shift = trial % 3 == 0 ? random() % 64 : narrowing;
      item = {trial % 5 == 0 ? ~(random() >> shift) : random() >> shift, random()};
    }
    std::vector<Neighbor> sorted = items;
    std::ranges::sort(sorted, std::less());
    const auto count = static_cast<int64_t>(1 + random() % (items.size() + 2));
    sorter.sort_least(items.data(), std::ssize(items), count);
    for (int64_t i = 0; i < std::min(count, std::ssize(items)); ++i)
      ASSERT_EQ(items[i].id, sorted[i].id) << "trial " << trial << ", place " << i;
  }
}

}  // namespace
}  // namespace nearmost::test
