// k-means against Lloyd's algorithm in float64.
#include <algorithm>
#include <numeric>

#include "oracle.hpp"

namespace nearmost::test {
namespace {

NEARMOST_ON_EVERY_VARIANT(KMeans);

/// Each label is a nearest centre, and the distances, counts and inertia follow from the labels.
testing::AssertionResult is_consistent(const KMeansFit& fit, const Rows& data, int64_t k) {
  const int64_t rows = data.count / std::ssize(fit.problems);
  const float* centres = fit.centers.values<float>().data();
  std::vector<int64_t> counts(fit.problems.size() * k);
  double inertia = 0;
  for (int64_t row = 0; row < data.count; ++row) {
    const int64_t first = row / rows * k;
    const auto to = [&](int64_t centre) {
      return true_distance(fit.metric, data[row], centres + (first + centre) * data.width,
                           data.width);
    };
    const int64_t label = fit.labels.values<int64_t>()[row];
    const Truth own = to(label);
    for (int64_t centre = 0; centre < k; ++centre) {
      if (to(centre).distance + own.tolerance < own.distance)
        return testing::AssertionFailure() << "row " << row << " is nearer to centre " << centre;
    }
    if (std::abs(fit.distances.values<float>()[row] - own.distance) > own.tolerance)
      return testing::AssertionFailure() << "row " << row << " is mismeasured";
    ++counts.at(first + label);
    inertia += fit.metric == Metric::euclidean ? own.distance * own.distance : own.distance;
  }
  if (!std::ranges::equal(counts, fit.counts.values<int64_t>()))
    return testing::AssertionFailure() << "wrong counts";
  if (std::abs(inertia - fit.inertia) > 1e-9 * inertia)
    return testing::AssertionFailure() << "inertia " << fit.inertia;
  return testing::AssertionSuccess();
}

TEST_P(KMeans, EveryPathGivesTheSameExactFit) {
  for (const auto& [width, k] : {std::pair{3, 7}, {13, 130}, {40, 140}, {261, 9}}) {
    const Rows data = normal_rows(900, width, width);
    for (const Metric metric : {Metric::euclidean, Metric::cosine}) {
      std::vector<KMeansFit> fits;
      for (const Path path : kPaths) {
        fits.push_back(kmeans(
            data.view(), k,
            {.metric = metric, .max_iter = 6, .path = path, .call = {.device = GetParam()}}));
        EXPECT_TRUE(std::ranges::equal(fits[0].centers.values<float>(),
                                       fits.back().centers.values<float>()));
        EXPECT_TRUE(std::ranges::equal(fits[0].labels.values<int64_t>(),
                                       fits.back().labels.values<int64_t>()));
      }
      EXPECT_TRUE(is_consistent(fits[0], data, k)) << width;
    }
  }
}

TEST_P(KMeans, ConvergedCentresAreWeightedMeans) {
  constexpr int64_t kClusters = 5;
  const Rows data = normal_rows(1500, 20, 1);
  std::vector<double> weights(data.count);
  std::ranges::iota(weights, 0);
  const KMeansFit fit = kmeans(data.view(), kClusters,
                               {.weights = ArrayView(weights.data(), {data.count}),
                                .tol = 0,
                                .path = Path::sieve,
                                .call = {.device = GetParam()}});
  ASSERT_TRUE(fit.converged);
  std::vector<double> sums(kClusters * data.width);
  std::vector<double> totals(kClusters);
  for (int64_t row = 0; row < data.count; ++row) {
    const int64_t label = fit.labels.values<int64_t>()[row];
    totals[label] += weights[row];
    for (int64_t i = 0; i < data.width; ++i)
      sums[label * data.width + i] += weights[row] * data[row][i];
  }
  for (int64_t i = 0; i < kClusters * data.width; ++i)
    EXPECT_NEAR(fit.centers.values<float>()[i], sums[i] / totals[i / data.width], 2e-7);
  const Array labels = fit.predict(data.view(), {.device = GetParam()});
  EXPECT_TRUE(std::ranges::equal(labels.values<int64_t>(), fit.labels.values<int64_t>()));
}

TEST_P(KMeans, SolvesABatch) {
  for (const int64_t width : {5, 24}) {
    const Rows data = normal_rows(int64_t{3} * 300, width, 2);
    const KMeansFit fit = kmeans({data.values.data(), {3, 300, width}}, 11,
                                 {.max_samples = 200,
                                  .n_init = 2,
                                  .path = width > 16 ? Path::sieve : Path::automatic,
                                  .call = {.device = GetParam()}});
    EXPECT_EQ(fit.centers.shape(), (Shape{3, 11, width}));
    EXPECT_TRUE(is_consistent(fit, data, 11));
  }
}

TEST_P(KMeans, ReseedsEmptyClustersAndSearchesCrowdedRows) {
  const Rows data = normal_rows(1200, 32, 3);
  const Rows same{900, 32};
  const KMeansFit fit =
      kmeans(data.view(), same.count,
             {.init = same.view(), .path = Path::sieve, .call = {.device = GetParam()}});
  EXPECT_TRUE(is_consistent(fit, data, same.count));
  EXPECT_GT(std::ranges::min(fit.counts.values<int64_t>()), 0);
  EXPECT_GT(fit.stats.direct_queries, 0);
}

TEST(KMeansShards, GiveOneMachinesFitAlsoWhenUsedAgainOrMadeAnew) {
  const Rows data = normal_rows(3000, 20, 5);
  const auto shard_of = [&](int64_t first, int64_t end) {
    return KMeansShard(ArrayView(data[first], {end - first, data.width}), {}, first, 7, "cpu");
  };
  KMeansShard kept = shard_of(0, 1111);
  std::string last_step;
  const auto ask = [&](const std::string& step) {
    last_step = step;
    const std::string replies[] = {kept.take(step), shard_of(1111, 3000).take(step)};
    return KMeansShard::join(std::vector<std::string_view>{replies[0], replies[1]});
  };
  for (const uint64_t seed : {0, 1}) {
    const KMeansOptions options{.max_iter = 6, .seed = seed, .call = {.device = "cpu"}};
    const KMeansFit fit = kmeans_over_shards({3000, 20}, DType::float32, 7, ask, options);
    const KMeansFit expected = kmeans(data.view(), 7, options);
    EXPECT_TRUE(std::ranges::equal(fit.centers.values<float>(), expected.centers.values<float>()));

    std::vector<int64_t> labels(1111);
    std::vector<float> distances(1111);
    kept.label(last_step, {labels.data(), DType::int64, {1111}}, {distances.data(), {1111}});
    EXPECT_TRUE(std::ranges::equal(labels, expected.labels.values<int64_t>().first(1111)));
  }
  EXPECT_THROW(kept.take(last_step.substr(1)), ValueError);
}

TEST(Streaming, GivesTheResidentBitsUnderALimit) {
  const Rows data = normal_rows(20'000, 128, 6);
  const Rows queries = normal_rows(40, 128, 7);
  const CallOptions on_cpu{.device = "cpu"};
  const auto answers = [&] {
    return std::array{knn(data.view(), queries.view(), 5, {.call = on_cpu}).ids,
                      ExactIndex(data.view(), {.call = on_cpu}).search(queries.view(), 5).ids,
                      kmeans(data.view(), 4, {.max_iter = 2, .call = on_cpu}).labels};
  };
  const auto expected = answers();
  DeviceMemory memory("cpu");
  memory.set_limit(memory.stats().in_use + (2 << 20));
  const auto streamed = answers();
  memory.set_limit(std::nullopt);
  for (std::size_t i = 0; i < expected.size(); ++i)
    EXPECT_TRUE(std::ranges::equal(streamed[i].values<int64_t>(), expected[i].values<int64_t>()));
}

}  // namespace
}  // namespace nearmost::test
