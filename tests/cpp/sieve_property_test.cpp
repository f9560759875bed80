// The filters never reject a true neighbour, whatever the data's scale or shape.
//
// In few dimensions a row's rounding error can point straight at a query, so there the radius has
// nothing to spare: with it halved, this test fails.
#include "oracle.hpp"

namespace nearmost::test {
namespace {

NEARMOST_ON_EVERY_VARIANT(SieveProperty);

template <class T>
T one_of(std::mt19937_64& random, std::initializer_list<T> choices) {
  return choices.begin()[random() % choices.size()];
}

Rows awkward_rows(int64_t count, std::mt19937_64& random) {
  Rows rows = normal_rows(count, one_of(random, {1, 2, 3, 5, 7, 33}), random());
  const float offset = one_of(random, {0.0F, 0.0F, 3.0F, 1e3F});
  const float outlier = one_of(random, {1.0F, 0.0F, 1e-6F, 1e3F});
  const auto scale = static_cast<float>(std::pow(10.0, static_cast<double>(random() % 31) - 15));
  for (float& value : rows.values) value = (value + offset) * scale;
  for (int64_t copies = one_of(random, {int64_t{0}, count / 3}); copies > 0; --copies) {
    std::copy_n(rows[0], rows.width, rows[1 + static_cast<int64_t>(random() % (count - 1))]);
  }
  for (int64_t i = 0; i < rows.width; ++i) rows[count / 2][i] *= outlier;
  return rows;
}

TEST_P(SieveProperty, NoTrueNeighbourIsRejected) {
  constexpr int64_t kQueries = 18;
  int64_t measured = 0;
  int64_t pairs = 0;
  for (uint64_t seed = 0; seed < 40; ++seed) {
    std::mt19937_64 random(seed);
    Rows data = awkward_rows(one_of(random, {300, 2500}), random);
    const Rows queries{
        kQueries, data.width, {data.values.end() - kQueries * data.width, data.values.end()}};
    data.count -= kQueries;
    const Metric metric = kMetrics[seed % kMetrics.size()];
    const int64_t k = one_of(random, {1, 3, 10});

    const SearchResult sieved = search(data.view(), queries.view(), k, metric, Path::sieve);
    EXPECT_TRUE(is_exact(sieved, data, queries, metric)) << "seed " << seed;
    EXPECT_TRUE(same_bits(sieved, search(data.view(), queries.view(), k, metric, Path::direct)))
        << "seed " << seed;
    measured += sieved.stats.rows_measured;
    pairs += data.count * kQueries;
  }
  EXPECT_LT(measured, pairs / 2) << "a sieve that rejects nothing proves nothing";
}

}  // namespace
}  // namespace nearmost::test
