// How a distance matrix is computed: a pure function of the metric, the shapes and the values' range.
#pragma once

#include <optional>
#include <string_view>

#include "backends/pairs.hpp"
#include "runtime/call.hpp"

namespace nearmost {

/// Of the magnitudes of a matrix's values.
struct Range {
  double smallest = kInfinity;  ///< that is not zero
  double largest = 0;

  Range with(const Range& other) const { return {std::min(smallest, other.smallest), std::max(largest, other.largest)}; }
};

struct Inspected {
  std::shared_ptr<RowTerms> terms;  ///< null if the metric needs none
  Range range;
};

/// Throws if a value is not one that the metric takes. Row r is called `first_row + r`.
Inspected inspect(Call& call, std::string_view name, const Matrix& rows, Metric metric, const double* centre, Use use, int64_t first_row = 0);

/// Throws if the metric cannot read rows of this type.
void check_type_for(Metric metric, std::string_view name, DType dtype);

struct Route {
  std::optional<Method> tiles;   ///< with none, every pair is measured on its own
  std::optional<Method> second;  ///< for tiles with many doubts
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

Route route_for(const RouteQuestion& question);

/// Whether so few rows on one side are quicker measured pair by pair than in tiles.
bool suits_pairs(Metric metric, int64_t fewer_rows, const Traits& traits);

/// The rough time of one pair in a tile.
double seconds_per_pair(Metric metric, int64_t width, const Traits& traits);

}  // namespace nearmost
