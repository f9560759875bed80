// Graph search against float64.
#include <algorithm>

#include "oracle.hpp"

namespace nearmost::test {
namespace {

NEARMOST_ON_EVERY_VARIANT(Graphs);

TEST_P(Graphs, AWideBeamFindsTheExactNeighbours) {
  for (const int64_t width : {5, 45}) {
    Rows data = normal_rows(300, width, 1);
    std::copy_n(data[0], 40 * width, data[200]);
    const Rows queries = normal_rows(7, width, 2);
    for (const Metric metric : kMetrics) {
      const GraphIndex index(data.view(),
                             {.metric = metric, .degree = 12, .call = {.device = GetParam()}});
      const SearchResult result = index.search(queries.view(), 20, {.ef = 280});
      EXPECT_EQ(result.stats.path, "graph");
      EXPECT_TRUE(is_exact(result, data, queries, metric));
      EXPECT_TRUE(same_bits(index.to("cpu").search(queries.view(), 20, {.ef = 280}),
                            index.to("cpu").search(queries.view(), 20, {.recall = 1})));
    }
  }
}

TEST_P(Graphs, LevelsLeadANarrowBeamToEachRow) {
  const Rows data = normal_rows(2500, 2, 3);
  const GraphIndex index(data.view(), {.degree = 6, .call = {.device = GetParam()}});
  const SearchResult result = index.search(data.view(), 1, {.ef = 30});
  EXPECT_GT(std::ranges::count(result.distances.values<float>(), 0.0F), 2450);
  EXPECT_LT(result.stats.rows_compared, 400 * data.count);
}

TEST_P(Graphs, WalksGivenLinksFromGivenEntries) {
  const std::vector<float> line{0, 1, 2, 3, 4};
  const std::vector<int64_t> offsets{0, 1, 3, 3, 4, 4};
  const std::vector<int32_t> neighbors{1, 0, 2, 4};
  const GraphIndex index =
      GraphIndex::from_csr({line.data(), {5, 1}}, {offsets.data(), {6}}, {neighbors.data(), {4}},
                           {.call = {.device = GetParam()}});
  const ArrayView query(&line[4], {1});
  EXPECT_EQ(index.search(query, 1, {.ef = 8}).ids.values<int64_t>()[0], 2);
  const int64_t entry = 3;
  EXPECT_EQ(
      index.search(query, 1, {.ef = 8, .entry = ArrayView(&entry, {})}).ids.values<int64_t>()[0],
      4);
}

}  // namespace
}  // namespace nearmost::test
