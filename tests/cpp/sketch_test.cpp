// A sketch never rejects a true neighbour, whatever its directions are.
#include "oracle.hpp"
#include "runtime/devices.hpp"
#include "search/basis.hpp"
#include "search/request.hpp"
#include "search/sketcher.hpp"

namespace nearmost::test {
namespace {

NEARMOST_ON_EVERY_VARIANT(Sketches);

constexpr int64_t kWidth = 70;
constexpr int64_t kDirections = 12;
constexpr int64_t kQueries = 24;

/// Near a space of a few dimensions, where a sketch's bounds have nothing to spare.
Rows flat_rows(int64_t dimensions, float noise, std::mt19937_64& random) {
  const Rows axes = normal_rows(dimensions, kWidth, random());
  const Rows shares = normal_rows(3 * kBasisRows + kQueries, dimensions, random());
  Rows rows = normal_rows(shares.count, kWidth, random());
  const float offset = random() % 2 == 0 ? 0 : 5;
  const auto scale = static_cast<float>(std::pow(10.0, static_cast<double>(random() % 25) - 12));
  for (int64_t row = 0; row < rows.count; ++row) {
    for (int64_t i = 0; i < kWidth; ++i) {
      float value = rows[row][i] * noise + offset;
      for (int64_t axis = 0; axis < dimensions; ++axis) value += shares[row][axis] * axes[axis][i];
      rows[row][i] = value * scale;
    }
  }
  return rows;
}

/// With the rows' leading directions, unless others are given. No list is too long to measure.
SearchResult search_sketched(const std::string& device, const Rows& data, const Rows& queries,
                             int64_t k, Metric metric, std::optional<Floats> directions = {}) {
  const CallOptions options;
  Call call(backend_named(device), options, queries.count);
  const Resident rows = borrow(call, check_data(data.view(), metric), DType::float32, Use::scratch);
  Segment segment = encode_segment(call, bare_segments(rows, {metric})[0], Use::scratch);
  if (!directions) directions = leading_directions(call, segment.view, kDirections);
  segment.sketch = std::make_shared<OwnedSketch>(
      make_sketch(call, segment.view, directions->rows(), segment.view.tile_count, Use::scratch));
  SearchResult result;
  Request(rows.matrix, {metric}, queries.view(), k, {}, false)
      .answer(call, {.rows = rows.matrix, .home = Memory::host()}, result,
              [&](LoadedSearch& block) {
                block.search.path = Path::sieve;
                search_exactly(call, {segment}, block.search);
              });
  result.stats = call.finish();
  return result;
}

Rows take_queries(Rows& data) {
  data.count -= kQueries;
  return {kQueries, kWidth, {data.values.end() - kQueries * kWidth, data.values.end()}};
}

bool has_sketches(const std::string& device) {
  return backend_named(device).traits().survivor_rows > 0;
}

TEST_P(Sketches, KeepEveryTrueNeighbour) {
  if (!has_sketches(GetParam())) GTEST_SKIP() << "this back end makes no sketches";
  int on_sketches = 0;
  for (uint64_t seed = 0; seed < 24; ++seed) {
    std::mt19937_64 random(seed);
    Rows data = flat_rows(seed % 3 == 0 ? 3 : 8, seed % 5 < 2 ? 0 : 0.3F, random);
    const Rows queries = take_queries(data);
    std::fill_n(data[7], kWidth, 0.0F);
    for (int64_t i = 0; i < kWidth; ++i) data[11][i] *= seed % 7 == 0 ? 1e14F : 3;
    for (int64_t row = 100; row < (seed % 2 == 0 ? 103 : 600); ++row)
      std::copy_n(queries[0], kWidth, data[row]);
    const Metric metric = kMetrics[seed % kMetrics.size()];
    const int64_t k = 1 + static_cast<int64_t>(random() % 4);

    const SearchResult result = search_sketched(GetParam(), data, queries, k, metric);
    EXPECT_TRUE(is_exact(result, data, queries, metric)) << "seed " << seed;
    EXPECT_TRUE(same_bits(result, search(data.view(), queries.view(), k, metric, Path::sieve)))
        << "seed " << seed;
    on_sketches += result.stats.path == "sketch" ? 1 : 0;
  }
  EXPECT_GE(on_sketches, 16) << "queries that fall back on the whole codes prove nothing";
}

TEST_P(Sketches, AreSafeAlongDirectionsThatAreLongOrNotAtRightAngles) {
  if (!has_sketches(GetParam())) GTEST_SKIP() << "this back end makes no sketches";
  std::mt19937_64 random(1);
  Rows data = flat_rows(2, 0, random);
  const Rows queries = take_queries(data);
  Floats directions{kDirections, kWidth};
  for (int64_t i = 0; i < kDirections * kWidth; ++i)
    directions.values[i] = (data.values[i] - data.values[i + kWidth]) / std::abs(data.values[0]);
  const SearchResult result =
      search_sketched(GetParam(), data, queries, 3, Metric::euclidean, directions);
  EXPECT_TRUE(is_exact(result, data, queries, Metric::euclidean));
  EXPECT_EQ(result.stats.path, "sketch");
}

}  // namespace
}  // namespace nearmost::test
