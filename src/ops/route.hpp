// How a distance matrix is computed: a pure function of the metric, the shapes and the values'
// range.
#pragma once

#include <optional>

#include "backends/pairs.hpp"
#include "ops/inspect.hpp"

namespace nearmost {

struct Route {
  std::optional<Method> tiles;   ///< with none, every pair is measured on its own
  std::optional<Method> second;  ///< for tiles with many doubts; it may leave some
};

struct RouteQuestion {
  Formula formula;
  int64_t width = 0;
  bool float64_entries = false;
  Range range{};
  /// For the euclidean metrics, a centre asks for products; the terms are then about it.
  const double* centre = nullptr;
  bool is_mixed = false;
  double sign = 1;  ///< by which a dot distance is multiplied
};

Route route_for(const RouteQuestion& question, const Traits& traits);

/// Whether values in this range take the route that those near 1 take.
bool is_ordinary(const Range& range, Metric metric);

/// Whether so few rows on one side are quicker measured pair by pair than in tiles.
bool suits_pairs(Metric metric, int64_t fewer_rows, int64_t width, const Traits& traits);

/// Roughly how many of the sieve's multiply-adds one column of a pair costs in a search.
double search_cost(Metric metric);

/// The rough time of one pair in a tile.
double seconds_per_pair(Metric metric, int64_t width, const Traits& traits);

}  // namespace nearmost
