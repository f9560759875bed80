// The vector operations of every set of kernels against float64, at sizes with ragged ends.
#include <algorithm>
#include <bit>
#include <numeric>

#include "oracle.hpp"

namespace nearmost::test {
namespace {

NEARMOST_ON_EVERY_VARIANT(Operations);

CallOptions on_device() { return {.device = Operations::GetParam()}; }

/// Of the metrics that `true_distance` leaves out. Minkowski's p is 3.
double other_distance(Metric metric, const float* a, const float* b, int64_t width) {
  double absolute = 0;
  double greatest = 0;
  double cubes = 0;
  double unequal = 0;
  double maxima = 0;
  for (int64_t i = 0; i < width; ++i) {
    const double difference = std::abs(double{a[i]} - b[i]);
    absolute += difference;
    greatest = std::max(greatest, difference);
    cubes += difference * difference * difference;
    unequal += difference != 0 ? 1 : 0;
    maxima += std::max(a[i], b[i]);
  }
  if (metric == Metric::manhattan) return absolute;
  if (metric == Metric::chebyshev) return greatest;
  if (metric == Metric::minkowski) return std::cbrt(cubes);
  return metric == Metric::hamming ? unequal : absolute / maxima;
}

testing::AssertionResult has_distances(const Array& result, const Rows& a, const Rows& b,
                                       Metric metric) {
  const auto entries = result.values<float>();
  for (int64_t at = 0; at < a.count * b.count; ++at) {
    const float* left = a[at / b.count];
    const float* right = b[at % b.count];
    const Truth product = true_distance(metric, left, right, a.width);
    const double truth =
        metric <= Metric::dot ? product.distance : other_distance(metric, left, right, a.width);
    const double tolerance = metric == Metric::cosine
                                 ? 1e-5
                                 : (metric == Metric::dot ? 5 * product.tolerance : 1e-5 * truth);
    if (!(std::abs(entries[at] - truth) <= tolerance)) {
      return testing::AssertionFailure()
             << name_of(metric) << " has " << entries[at] << " for " << truth << " at " << at;
    }
  }
  return testing::AssertionSuccess();
}

TEST_P(Operations, PairwiseAndSearchUnderEveryFloatMetric) {
  Rows a = normal_rows(131, 261, 1);
  for (float& value : a.values) value = std::round(std::abs(value) * 4);
  for (int64_t row = 1; row < 40; ++row)
    std::copy_n(a[0], a.width, a[row]);  // a tile of many doubts
  const Rows few{2, a.width, {a.values.end() - 2 * a.width, a.values.end()}};
  for (int number = 0; number <= static_cast<int>(Metric::jaccard); ++number) {
    const auto metric = static_cast<Metric>(number);
    const auto p = metric == Metric::minkowski ? std::optional(3.0) : std::nullopt;
    EXPECT_TRUE(has_distances(
        pairwise(a.view(), {}, {.metric = metric, .p = p, .call = on_device()}), a, a, metric));
    EXPECT_TRUE(has_distances(
        pairwise(few.view(), a.view(), {.metric = metric, .p = p, .call = on_device()}), few, a,
        metric));
    const auto search_by = [&](Path path) {
      return knn(a.view(), few.view(), 3,
                 {.metric = metric, .p = p, .path = path, .call = on_device()});
    };
    EXPECT_TRUE(same_bits(search_by(Path::direct), search_by(Path::exhaustive))) << name_of(metric);
  }
}

TEST_P(Operations, BitsAreCounted) {
  constexpr int64_t kRows = 37;
  constexpr int64_t kWidth = 133;
  std::vector<uint8_t> bytes(kRows * kWidth);
  std::ranges::generate(bytes, std::mt19937(2));
  const Array result = pairwise({bytes.data(), {kRows, kWidth}}, {},
                                {.metric = Metric::bit_hamming, .call = on_device()});
  for (int64_t at = 0; at < kRows * kRows; ++at) {
    int bits = 0;
    for (int64_t i = 0; i < kWidth; ++i)
      bits +=
          std::popcount<uint8_t>(bytes[at / kRows * kWidth + i] ^ bytes[at % kRows * kWidth + i]);
    ASSERT_EQ(result.values<float>()[at], bits);
  }
}

TEST_P(Operations, MatmulByAMatrixAndByAVector) {
  const Rows a = normal_rows(20, 1100, 3);
  const Rows b = normal_rows(1100, 70, 4);
  for (const int64_t columns : {70, 1}) {
    const Array result =
        matmul(a.view(), {b[0], DType::float32, {1100, columns}, {70, 1}}, {.call = on_device()});
    for (int64_t at = 0; at < a.count * columns; ++at) {
      double sum = 0;
      for (int64_t i = 0; i < a.width; ++i) sum += double{a[at / columns][i]} * b[i][at % columns];
      ASSERT_NEAR(result.values<float>()[at], sum, 2e-4);
    }
  }
}

TEST_P(Operations, TopkAtEveryLength) {
  for (const auto& [length, k] : {std::pair{9, 12}, {300, 40}, {5003, 7}, {2500, 2100}}) {
    Rows scores = normal_rows(2, length, 5);
    for (float& score : scores.values) score = std::round(score * 8);
    const auto [values, indices] = topk(scores.view(), k, {.call = on_device()});
    std::vector<int64_t> order(length);
    std::ranges::iota(order, 0);
    std::ranges::stable_sort(order,
                             [&](int64_t i, int64_t j) { return scores[1][i] > scores[1][j]; });
    order.resize(k, -1);
    EXPECT_TRUE(std::ranges::equal(indices.values<int64_t>().last(k), order)) << length;
    EXPECT_EQ(values.values<float>()[k], scores[1][order[0]]);
  }
}

TEST_P(Operations, PoolingWeighsAndNormalises) {
  constexpr int64_t kLength = 35;
  const Rows tokens = normal_rows(2 * kLength, 131, 6);
  std::vector<int> mask(2 * kLength);
  mask[kLength + 1] = mask[kLength + 34] = 1;
  const Array result =
      pool({tokens[0], {2, kLength, tokens.width}}, ArrayView(mask.data(), {2, kLength}),
           {PoolMode::weighted_mean, true, on_device()});
  std::vector<double> sums(tokens.width);
  for (int64_t i = 0; i < tokens.width; ++i)
    sums[i] = tokens[kLength + 1][i] + 2.0 * tokens[kLength + 34][i];
  const double norm = std::sqrt(std::inner_product(sums.begin(), sums.end(), sums.begin(), 0.0));
  for (int64_t i = 0; i < tokens.width; ++i) {
    ASSERT_EQ(result.values<float>()[i], 0);
    ASSERT_NEAR(result.values<float>()[tokens.width + i], sums[i] / norm, 1e-6);
  }
}

TEST_P(Operations, MapsAtEveryLength) {
  for (const int64_t width : {3, 131, 1000, 70'001}) {
    const Rows x = normal_rows(2, width, 7);
    const MapOptions options{.call = on_device()};
    double squares = 0;
    double powers = 0;
    for (int64_t i = 0; i < width; ++i) {
      squares += double{x[1][i]} * x[1][i];
      powers += std::exp(double{x[1][i]});
    }
    const float last = x.values.back();
    EXPECT_NEAR(dot(x.view(), x.view(), on_device()).values<float>()[1], squares, 1e-5 * squares);
    EXPECT_FLOAT_EQ(normalize(x.view(), options).values<float>().back(), last / std::sqrt(squares));
    EXPECT_NEAR(softmax(x.view(), options).values<float>().back() * powers / std::exp(last), 1,
                1e-5);
    EXPECT_EQ(relu(x.view(), options).values<float>().back(), std::max(last, 0.0F));
    EXPECT_EQ(add(x.view(), x.view(), options).values<float>().back(), 2 * last);
  }
}

TEST_P(Operations, OutMayBeAStridedInput) {
  std::array<double, 5> values{1, 2, 3, 4, 5};
  const OutputView evens(values.data(), DType::float64, {3}, {2});
  scale(evens, -2, {evens, on_device()});
  EXPECT_EQ(values, (std::array<double, 5>{-2, 2, -6, 4, -10}));
}

}  // namespace
}  // namespace nearmost::test
