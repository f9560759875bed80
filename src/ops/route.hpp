// How a distance matrix is computed: a pure function of the metric, the shapes and the values'
// range.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "backends/pairs.hpp"
#include "runtime/call.hpp"

namespace nearmost {

/// Of the magnitudes of a matrix's values.
struct Range {
  double smallest = kInfinity;  ///< that is not zero
  double largest = 0;

  Range with(const Range& other) const {
    return {std::min(smallest, other.smallest), std::max(largest, other.largest)};
  }
};

struct Inspected {
  std::shared_ptr<RowTerms> terms;  ///< null if the metric needs none
  Range range;
};

struct NamedRows {
  std::string_view name;
  Matrix rows;
  int64_t first_row = 0;           ///< the number by which errors call the first
  int64_t problem_rows = 0;        ///< if fewer than all, the rows are those of a batch of problems
  std::string_view if_negative{};  ///< if given, a negative value is refused with this remedy

  /// As errors name it: "row 3 of data", or in a batch "row 3 of data[1]".
  std::string describe(int64_t row) const;
};

/// Inspects one matrix or two, with one wait. Throws if a value is not one that the metric takes.
/// A matrix that is afar gets no terms.
std::array<Inspected, 2> inspect(Call& call, std::span<const NamedRows> matrices, Metric metric,
                                 const double* centre, bool for_tiles, Use use);

inline Inspected inspect(Call& call, const NamedRows& matrix, Metric metric, Use use) {
  return inspect(call, {&matrix, 1}, metric, nullptr, true, use)[0];
}

/// Only throws.
inline void check_rows(Call& call, const NamedRows& matrix, Metric metric) {
  inspect(call, {&matrix, 1}, metric, nullptr, false, Use::scratch);
}

/// Throws if the metric cannot read rows of this type.
void check_type_for(Metric metric, std::string_view name, DType dtype);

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
