// Inspects rows: the range of their values, their terms, and whether a metric takes them.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>

#include "backends/inspection.hpp"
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

}  // namespace nearmost
