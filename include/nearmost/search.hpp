// Exact nearest-neighbour search.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "nearmost/array.hpp"
#include "nearmost/call.hpp"
#include "nearmost/metric.hpp"

namespace nearmost {

/// How rows are ruled out. Every path returns the same bits; only the time differs.
enum class Path : std::uint8_t {
  automatic,
  sieve,       ///< int8 products; a query that they cannot narrow down goes on to `direct`
  direct,      ///< float32 tiles; the metrics that the sieve cannot bound start here
  exhaustive,  ///< every row is measured in float64
};

Path parse_path(std::string_view name);
std::string_view name_of(Path path);

struct KnnOptions {
  Metric metric = Metric::euclidean;
  std::optional<double> p{};  ///< for minkowski: at least 1, and 2 by default
  /// Integer ids, [queries, m] and padded with -1, that each query must not return.
  std::optional<ArrayView> exclude{};
  /// With no queries: put each row first among its own neighbours.
  bool include_self = false;
  Path path = Path::automatic;
  CallOptions call{};
};

/// [queries, k], or [k] for a 1-D query. Nearest first, ties by lower id; unfilled places hold
/// +inf and -1.
struct SearchResult {
  Array distances;  ///< float32, or float64 if either input is
  Array ids;        ///< int64
  Stats stats;
};

/// The rows of query i are those from `offsets[i]` to `offsets[i + 1]`, nearest first.
struct RangeResult {
  Array offsets;
  Array distances;
  Array ids;
  Stats stats;
};

/// The k nearest rows of `data` for each query. With no queries, each row is searched among the
/// others.
SearchResult knn(const ArrayView& data, const std::optional<ArrayView>& queries = std::nullopt,
                 std::int64_t k = 10, const KnnOptions& options = {});

/// A search's results, wherever they came from.
struct ResultView {
  ArrayView distances;
  ArrayView ids;
};

/// Each query's k nearest among the results of several shards. A row that more than one of them
/// found, under one id and at one distance, counts once.
SearchResult merge(std::span<const ResultView> results, std::int64_t k,
                   const CallOptions& options = {});

}  // namespace nearmost
