// Updates, filters and files, against float64.
#include <algorithm>
#include <atomic>
#include <numeric>
#include <thread>

#include "oracle.hpp"

namespace nearmost::test {
namespace {

NEARMOST_ON_EVERY_VARIANT(Indexes);

std::vector<int64_t> numbers(int64_t first, int64_t count) {
  std::vector<int64_t> all(count);
  std::ranges::iota(all, first);
  return all;
}

ArrayView view_of(const std::vector<int64_t>& values) {
  return {values.data(), {std::ssize(values)}};
}

TEST_P(Indexes, AMendedGraphFindsTheNewRowsAndSurvivesAFile) {
  for (const auto& [width, metric] : {std::pair{3, Metric::euclidean}, {20, Metric::cosine}}) {
    Rows data = normal_rows(700, width, 1);
    GraphIndex index(data.view(), {.metric = metric, .degree = 8, .call = {.device = GetParam()}});
    for (int64_t first = 0; first < 400; first += 100) {
      const Rows fresh = normal_rows(100, width, first + 2);
      std::ranges::copy(fresh.values, data[first]);
      index.add(fresh.view(), {.ids = view_of(numbers(first, 100))});
      EXPECT_TRUE(is_exact(index.search(Rows{2, width}.view(), 1, {.recall = 1}), data,
                           Rows{2, width}, metric));
      const Rows queries = normal_rows(5, width, 99);
      EXPECT_TRUE(is_exact(index.search(queries.view(), 5, {.ef = 400}), data, queries, metric));
    }
    index.remove(view_of({699}));
    const auto loaded =
        std::get<GraphIndex>(from_bytes(index.to_bytes(), {.call = {.device = GetParam()}}));
    EXPECT_EQ(loaded.size(), 699);
    EXPECT_TRUE(same_bits(loaded.search(std::nullopt, 2, {.ef = 8}),
                          index.search(std::nullopt, 2, {.ef = 8})));
  }
}

TEST_P(Indexes, FiltersRangesAndMergesAgree) {
  const Rows data = normal_rows(600, 9, 3);
  const Rows queries = normal_rows(6, 9, 4);
  std::vector<int64_t> groups(600);
  std::fill_n(groups.begin(), 200, 1);
  const ExactIndex index(data.view(), {.groups = view_of(groups), .call = {.device = GetParam()}});
  const int64_t group = 0;
  for (const Path path : kPaths) {
    const SearchResult first =
        index.search(queries.view(), 7, {.allow = view_of(numbers(0, 200)), .path = path});
    const SearchResult rest =
        index.search(queries.view(), 7, {.group = ArrayView(&group, {}), .path = path});
    const std::array<ResultView, 2> both{
        {{first.distances.view(), first.ids.view()}, {rest.distances.view(), rest.ids.view()}}};
    EXPECT_TRUE(is_exact(merge(both, 7, {.device = GetParam()}), data, queries, Metric::euclidean));
  }
  const ArrayView query(queries[0], {9});
  const SearchResult nearest = index.search(query, 300);
  const RangeResult inside = index.within(query, nearest.distances.values<float>().back());
  EXPECT_TRUE(same_bits({inside.distances, inside.ids, {}}, nearest));
}

/// Each update moves rows 0 to 39 to one new place, nearer the origin than any other row.
TEST_P(Indexes, SearchesBesideUpdatesSeeEachWhole) {
  Rows data = normal_rows(600, 20, 5);
  for (float& value : data.values) value += 50;
  std::fill_n(data[0], 40 * 20, 0);
  const std::vector<int64_t> moved = numbers(0, 40);
  const int64_t group = 7;
  const ArrayView in_group(&group, {});
  GraphIndex index(data.view(), {.groups = in_group, .degree = 6, .call = {.device = GetParam()}});
  std::atomic<int> updaters = 2;
  const auto update = [&](float offset) {
    for (int step = 0; step < 8; ++step) {
      const Rows rows{40, 20, std::vector<float>(800, offset + static_cast<float>(step))};
      index.add(rows.view(), {.ids = view_of(moved), .groups = in_group});
    }
    --updaters;
  };
  const auto search = [&](const GraphSearchOptions& options) {
    while (updaters > 0) {
      const SearchResult result = index.search(Rows{1, 20}.view(), 40, options);
      EXPECT_TRUE(std::ranges::equal(result.ids.values<int64_t>(), moved));
      EXPECT_EQ(result.distances.values<float>().front(), result.distances.values<float>().back());
      EXPECT_TRUE(index.contains(39));
      EXPECT_EQ(index.size(), 600);
    }
  };
  const std::array threads{
      std::jthread(update, 0.0F), std::jthread(update, 0.5F),
      std::jthread([&] { search({.ef = 700}); }),
      std::jthread([&] { search({.allow = view_of(moved), .group = in_group}); }),
      std::jthread(
          [&] { EXPECT_EQ(std::get<GraphIndex>(from_bytes(index.to_bytes())).size(), 600); })};
}

}  // namespace
}  // namespace nearmost::test
