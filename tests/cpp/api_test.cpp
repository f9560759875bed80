// The parts of the C++ API that Python does not reach.
#include <algorithm>

#include "oracle.hpp"

namespace nearmost::test {
namespace {

TEST(Views, RefuseImpossibleArrays) {
  const std::array<float, 4> values{};
  EXPECT_THROW(ArrayView(values.data(), {-1, 2}), ValueError);
  EXPECT_THROW(ArrayView(values.data(), {int64_t{1} << 40, int64_t{1} << 40}), ValueError);
  EXPECT_THROW(ArrayView(values.data(), DType::float32, {2, 2}, {1}), ValueError);
  EXPECT_THROW(ArrayView(nullptr, DType::float32, {2, 2}), ValueError);
  EXPECT_THROW(knn({reinterpret_cast<const char*>(values.data()) + 1, DType::float32, {1, 1}}),
               ValueError);
}

TEST(Results, KnowTheirTypeAndShape) {
  const Rows data = normal_rows(5, 3, 1);
  const auto [distances, ids, stats] = knn(data.view(), ArrayView(data[2], {3}), 2);
  EXPECT_EQ(ids.shape(), Shape{2});
  EXPECT_EQ(ids.values<int64_t>()[0], 2);
  EXPECT_THROW(distances.values<double>(), TypeError);
  EXPECT_EQ(last_stats().rows_measured, stats.rows_measured);
}

TEST(Results, ComeFromTheCallersAllocator) {
  const Rows data = normal_rows(5, 3, 1);
  const auto room = std::make_shared<std::array<int64_t, 10>>();
  const auto allocate = [&](const Shape& shape, DType dtype) {
    return Array({room, room->data() + (dtype == DType::int64 ? 0 : 5)}, dtype, shape);
  };
  knn(data.view(), data.view(), 1, {.call = {.allocate = allocate}});
  EXPECT_TRUE(std::ranges::equal(std::span(*room).first(5), std::array{0, 1, 2, 3, 4}));
  EXPECT_THROW(
      knn(data.view(), {}, 1, {.call = {.allocate = [](const auto&, auto) { return Array(); }}}),
      ValueError);
}

TEST(Progress, StopsACallByThrowing) {
  const Rows data = normal_rows(50'000, 2, 1);
  const ExactIndex index(data.view(), {.call = {.device = "cpu"}});
  const auto stop = [](int64_t done, int64_t total) {
    if (done < total) throw std::range_error("stop");
  };
  EXPECT_THROW(index.search({}, 1, {.path = Path::exhaustive, .call = {.progress = stop}}),
               std::range_error);
  EXPECT_EQ(index.search(ArrayView(data[7], {2}), 1).ids.values<int64_t>()[0], 7);
}

}  // namespace
}  // namespace nearmost::test
