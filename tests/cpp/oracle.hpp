// Test data, the direct formulas in float64, and a fixture that runs on every set of kernels.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "nearmost/nearmost.hpp"

namespace nearmost::test {

inline constexpr std::array kMetrics{Metric::euclidean, Metric::sqeuclidean, Metric::cosine,
                                     Metric::dot};
inline constexpr std::array kPaths{Path::sieve, Path::direct, Path::exhaustive};

struct Rows {
  int64_t count;
  int64_t width;
  std::vector<float> values = std::vector<float>(count * width);

  float* operator[](int64_t row) { return &values[row * width]; }
  const float* operator[](int64_t row) const { return &values[row * width]; }
  ArrayView view() const { return {values.data(), {count, width}}; }
};

inline Rows normal_rows(int64_t count, int64_t width, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<float> normal;
  Rows rows{count, width};
  for (float& value : rows.values) value = normal(random);
  return rows;
}

struct Truth {
  double distance;
  double tolerance;
};

inline Truth true_distance(Metric metric, const float* query, const float* row, int64_t width) {
  double squares = 0;
  double product = 0;
  double magnitude = 0;
  double query_squares = 0;
  double row_squares = 0;
  for (int64_t i = 0; i < width; ++i) {
    const double q = query[i];
    const double x = row[i];
    squares += (q - x) * (q - x);
    product += q * x;
    magnitude += std::abs(q * x);
    query_squares += q * q;
    row_squares += x * x;
  }
  if (metric == Metric::dot) return {-product, 2e-6 * magnitude};
  if (metric == Metric::cosine) {
    const double norms = std::sqrt(query_squares) * std::sqrt(row_squares);
    const double distance = norms == 0 ? 1 : 1 - product / norms;
    return {distance, 2e-6 * std::abs(distance) + 1e-12};
  }
  const double distance = metric == Metric::euclidean ? std::sqrt(squares) : squares;
  return {distance, 2e-6 * distance};
}

/// Right distances, in order, ties by id, and nothing nearer left out.
inline testing::AssertionResult is_exact(const SearchResult& result, const Rows& data,
                                         const Rows& queries, Metric metric) {
  const int64_t k = result.ids.shape().back();
  const int64_t filled = std::min(k, data.count);
  for (int64_t query = 0; query < queries.count; ++query) {
    const auto distances = result.distances.values<float>().subspan(query * k, filled);
    const auto ids = result.ids.values<int64_t>().subspan(query * k, filled);
    std::vector<int64_t> place_of(data.count, -1);
    for (int64_t i = 0; i < filled; ++i) {
      if (ids[i] < 0 ||
          (i > 0 && std::pair(distances[i - 1], ids[i - 1]) >= std::pair(distances[i], ids[i]))) {
        return testing::AssertionFailure() << "query " << query << " is out of order at " << i;
      }
      place_of.at(ids[i]) = i;
    }
    for (int64_t row = 0; row < data.count; ++row) {
      const auto [distance, tolerance] =
          true_distance(metric, queries[query], data[row], data.width);
      const bool is_right = place_of[row] < 0
                                ? distance + tolerance >= distances.back()
                                : std::abs(distances[place_of[row]] - distance) <= tolerance;
      if (!is_right) {
        return testing::AssertionFailure()
               << "query " << query << (place_of[row] < 0 ? " misses" : " mismeasures") << " row "
               << row << " at " << distance;
      }
    }
  }
  return testing::AssertionSuccess();
}

inline bool same_bits(const SearchResult& a, const SearchResult& b) {
  return std::ranges::equal(a.ids.values<int64_t>(), b.ids.values<int64_t>()) &&
         std::ranges::equal(a.distances.values<float>(), b.distances.values<float>());
}

/// The parameter is a device's name with a variant, or a back end that is absent.
class OnEveryVariant : public testing::TestWithParam<std::string> {
 public:
  static std::vector<std::string> names() {
    std::vector<std::string> names;
    for (const DeviceInfo& info : devices()) {
      // Emulated float64 compiles slowly, and is left to the Python tests.
      for (const auto& variant : info.variants) {
        if (variant != "no_f64") names.push_back(info.name + "/" + variant);
      }
    }
    for (const AbsentBackend& absent : absent_backends()) names.push_back(absent.backend);
    return names;
  }

  static std::string label(const testing::TestParamInfo<std::string>& info) {
    std::string name = info.param;
    std::ranges::replace_if(name, [](char c) { return c == '/' || c == ':'; }, '_');
    return name;
  }

 protected:
  void SetUp() override {
    for (const AbsentBackend& absent : absent_backends()) {
      if (absent.backend == GetParam()) GTEST_SKIP() << absent.reason;
    }
  }

  static SearchResult search(const ArrayView& data, const ArrayView& queries, int64_t k,
                             Metric metric, Path path) {
    return knn(data, queries, k, {.metric = metric, .path = path, .call = {.device = GetParam()}});
  }
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
#define NEARMOST_ON_EVERY_VARIANT(Suite)                                        \
  using Suite = OnEveryVariant;                                                 \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(OnEveryVariant::names()), \
                           OnEveryVariant::label)

// NOLINTEND(bugprone-macro-parentheses)

}  // namespace nearmost::test
