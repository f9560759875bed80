// Exact search over a list of segments, for every back end.
#pragma once

#include <optional>
#include <string_view>

#include "backends/batch.hpp"
#include "nearmost/search.hpp"
#include "runtime/call.hpp"
#include "search/segment.hpp"

namespace nearmost {

/// Everything is on the call's device.
struct ExactSearch {
  Matrix queries;
  std::string_view queries_name{};
  Formula formula;
  bool float64_result = false;
  Exclusions exclusions{};
  Path path = Path::sieve;  ///< not `automatic`; the segments are encoded unless it is `exhaustive`
  Report report;            ///< its `columns` is k
  /// If given, the search is a step of other work: it takes just these queries, which may be listed
  /// only for a product metric, and leaves the progress as it is.
  std::optional<Selection> only{};
};

/// Throws if a query, or a row of a bare segment, is not finite.
void search_exactly(Call& call, const Segments& segments, const ExactSearch& search);

/// Reports each query's distance to itself, under its own number as the id.
void measure_own_rows(Call& call, const ExactSearch& search);

}  // namespace nearmost
