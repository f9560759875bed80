// Every set of kernels against float64.
#include <algorithm>

#include "oracle.hpp"

namespace nearmost::test {
namespace {

NEARMOST_ON_EVERY_VARIANT(Search);

TEST_P(Search, EveryMetricAndPathIsExact) {
  const Rows data = normal_rows(700, 37, 1);
  const Rows queries = normal_rows(21, 37, 2);
  for (const Metric metric : kMetrics) {
    for (const Path path : kPaths) {
      const SearchResult result = search(data.view(), queries.view(), 10, metric, path);
      EXPECT_TRUE(is_exact(result, data, queries, metric))
          << name_of(metric) << " " << name_of(path);
      EXPECT_EQ(result.stats.path, name_of(path));
    }
  }
}

TEST_P(Search, TheSieveIsExactAtEveryKernelShape) {
  for (const auto& [count, width] : {std::pair{1, 1},
                                     {2, 200},
                                     {3, 3},
                                     {4, 16},
                                     {5, 64},
                                     {17, 96},
                                     {130, 128},
                                     {260, 160},
                                     {20, 1100},
                                     {129, 520}}) {
    const Rows data = normal_rows(600, width, 3);
    const Rows queries = normal_rows(count, width, 4);
    const SearchResult result =
        search(data.view(), queries.view(), 3, Metric::euclidean, Path::sieve);
    EXPECT_TRUE(is_exact(result, data, queries, Metric::euclidean)) << count << " x " << width;
    EXPECT_LT(result.stats.rows_measured, 100 * count) << count << " x " << width;
  }
}

TEST_P(Search, ManyTilesPassThroughOneRing) {
  const Rows data = normal_rows(40'000, 4, 5);
  const Rows queries = normal_rows(8'200, 4, 6);
  if (GetParam().starts_with("cpu")) GTEST_SKIP() << "only GPU kernels have a ring of stages";
  const SearchResult result =
      search(data.view(), queries.view(), 1, Metric::euclidean, Path::sieve);
  EXPECT_TRUE(is_exact(result, data, normal_rows(300, 4, 6), Metric::euclidean));
}

TEST_P(Search, CodesAtTheirExtremesDoNotSaturate) {
  Rows data = normal_rows(400, 256, 7);
  for (float& value : data.values) value = value > 0 ? 1 : -1;
  const Rows queries{8, 256, {data.values.begin(), data.values.begin() + 2048}};
  for (const Metric metric : kMetrics) {
    EXPECT_TRUE(is_exact(search(data.view(), queries.view(), 2, metric, Path::sieve), data, queries,
                         metric));
  }
}

TEST_P(Search, KHasNoLimit) {
  const Rows data = normal_rows(2500, 5, 8);
  const Rows queries = normal_rows(2, 5, 9);
  for (const Path path : kPaths) {
    for (const int64_t k : {300, 2502}) {
      const SearchResult result = search(data.view(), queries.view(), k, Metric::euclidean, path);
      EXPECT_TRUE(is_exact(result, data, queries, Metric::euclidean));
      EXPECT_EQ(result.ids.values<int64_t>().back() == -1, k > data.count);
    }
  }
}

TEST_P(Search, EveryStoredTypeGivesTheSameAnswer) {
  // 0, 1, 2 and 3 in float16 and bfloat16.
  constexpr std::array<uint16_t, 4> kHalves{0, 0x3C00, 0x4000, 0x4200};
  constexpr std::array<uint16_t, 4> kBrains{0, 0x3F80, 0x4000, 0x4040};
  Rows data = normal_rows(300, 44, 10);
  std::vector<uint16_t> halves;
  std::vector<uint16_t> brains;
  for (float& value : data.values) {
    const int small = static_cast<int>(std::abs(value) * 100) % 4;
    value = static_cast<float>(small);
    halves.push_back(kHalves[small]);
    brains.push_back(kBrains[small]);
  }
  const std::vector<int8_t> bytes(data.values.begin(), data.values.end());
  const std::vector<int16_t> shorts(data.values.begin(), data.values.end());
  const Rows queries = normal_rows(4, 44, 11);
  const Shape shape{data.count, data.width};
  for (const Path path : kPaths) {
    for (const ArrayView& view :
         {ArrayView(halves.data(), DType::float16, shape),
          ArrayView(brains.data(), DType::bfloat16, shape), ArrayView(bytes.data(), shape),
          ArrayView(bytes.data(), DType::uint8, shape), ArrayView(shorts.data(), shape)}) {
      EXPECT_TRUE(is_exact(search(view, queries.view(), 5, Metric::cosine, path), data, queries,
                           Metric::cosine))
          << name_of(view.dtype);
    }
  }
}

TEST_P(Search, OverflowedQueriesAreStillAnswered) {
  Rows data = normal_rows(9000, 3, 12);
  Rows queries = normal_rows(20, 3, 13);
  for (int64_t row = 0; row < data.count; ++row) data[row][0] += row % 2 == 0 ? 1e5F : -1e5F;
  for (int64_t row = 0; row < queries.count; ++row) queries[row][0] += row % 2 == 0 ? 1e5F : -1e5F;
  const SearchResult result =
      search(data.view(), queries.view(), 2, Metric::euclidean, Path::sieve);
  EXPECT_GE(result.stats.direct_queries, queries.count / 2);  // the centre is in one cluster
  EXPECT_TRUE(is_exact(result, data, queries, Metric::euclidean));
}

TEST_P(Search, CopiesTieByIdAndAreNotAllMeasured) {
  Rows data = normal_rows(8000, 6, 14);
  for (int64_t row = 1; row < data.count; row += 2) std::copy_n(data[0], data.width, data[row]);
  const SearchResult result =
      search(data.view(), {data[0], {data.width}}, 3, Metric::euclidean, Path::sieve);
  EXPECT_TRUE(std::ranges::equal(result.ids.values<int64_t>(), std::array{0, 1, 3}));
  EXPECT_LT(result.stats.rows_measured, 600);
}

TEST_P(Search, SelfAndExcludedIds) {
  const std::array<double, 4> line{0, 1, 3, 7};
  const std::array<int, 4> exclude{1, -1, 0, 2};
  const ExactIndex index({line.data(), {4, 1}}, {.call = {.device = GetParam()}});
  for (const Path path : kPaths) {
    const SearchResult result = index.search(
        {}, 2, {.exclude = ArrayView(exclude.data(), {4, 1}), .include_self = true, .path = path});
    EXPECT_TRUE(
        std::ranges::equal(result.ids.values<int64_t>(), std::array{0, 2, 1, 0, 2, 1, 3, 1}));
    EXPECT_TRUE(
        std::ranges::equal(result.distances.values<double>(), std::array{0, 3, 0, 1, 0, 2, 0, 6}));
  }
}

}  // namespace
}  // namespace nearmost::test
