// Search over several segments, each in a frame of its own.
#include "oracle.hpp"
#include "runtime/devices.hpp"
#include "search/request.hpp"

namespace nearmost::test {
namespace {

NEARMOST_ON_EVERY_VARIANT(ManySegments);

SearchResult search_in_segments(const std::string& device, const Rows& data, const Rows& queries,
                                int64_t k, Metric metric, Path path) {
  constexpr int64_t kRowsEach = 333;
  const CallOptions options;
  Call call(backend_named(device), options, queries.count);
  const Resident rows = borrow(call, check_data(data.view(), metric), DType::float32, Use::scratch);
  Segments segments;
  for (int64_t first = 0; first < data.count; first += kRowsEach) {
    const Matrix some = rows.matrix.slice(first, std::min(kRowsEach, data.count - first));
    Segment bare = bare_segments({some, nullptr}, {metric})[0];
    bare.view.first_row = first;
    segments.push_back(encode_segment(call, bare, Use::scratch));
  }
  SearchResult result;
  Request(rows.matrix, {metric}, queries.view(), k, {}, false)
      .answer(call, {.rows = rows.matrix, .home = Memory::host()}, result,
              [&](LoadedSearch& block) {
                block.search.path = path;
                search_exactly(call, segments, block.search);
              });
  result.stats = call.finish();
  return result;
}

TEST_P(ManySegments, GiveTheBitsOfOne) {
  Rows data = normal_rows(1000, 9, 1);  // the last segment has one row
  for (int64_t row = 333; row < 666; ++row) data[row][0] += 1000;
  std::copy_n(data[5], data.width, data[700]);
  Rows queries = normal_rows(18, 9, 2);
  std::copy_n(data[5], data.width, queries[0]);
  queries[1][0] += 1000;
  for (const Metric metric : kMetrics) {
    for (const Path path : kPaths) {
      const int64_t k = metric == Metric::sqeuclidean ? 400 : 4;
      const SearchResult result = search_in_segments(GetParam(), data, queries, k, metric, path);
      EXPECT_TRUE(is_exact(result, data, queries, metric));
      EXPECT_TRUE(same_bits(result, search(data.view(), queries.view(), k, metric, path)));
    }
  }
}

TEST_P(ManySegments, NameABadRowByItsId) {
  Rows data = normal_rows(1000, 2, 3);
  data[777][1] = NAN;
  try {
    search_in_segments(GetParam(), data, data, 1, Metric::euclidean, Path::sieve);
    ADD_FAILURE() << "nothing was thrown";
  } catch (const ValueError& error) {
    EXPECT_TRUE(std::string_view(error.what()).starts_with("row 777 of data")) << error.what();
  }
}

}  // namespace
}  // namespace nearmost::test
