// Exact search over a list of segments, for every back end.
#pragma once

#include <optional>
#include <string_view>

#include "backends/batch.hpp"
#include "nearmost/search.hpp"
#include "runtime/call.hpp"
#include "search/segment.hpp"

namespace nearmost {

/// Everything is on the call's device. The rows that it is run on may be afar.
struct ExactSearch {
  Matrix queries;
  std::string_view queries_name{};
  Formula formula;
  bool float64_result = false;
  Exclusions exclusions{};
  Path path = Path::sieve;  ///< not `automatic`
  Report report;            ///< its `columns` is k
  /// If given, the search is a step of other work: it takes just these queries, and leaves the
  /// progress as it is. Listed ones have been checked.
  std::optional<Selection> only{};
  Filter filter{};
  double admitted_share = 1;  ///< of the rows, by the filter, roughly
  Neighbor bound = Neighbor::none();
};

/// Throws if a query, or a row of a bare segment, is not finite.
void search_exactly(Call& call, const Segments& segments, const ExactSearch& search);

/// Among the rows of each query's own span, of which the longest has `lists.count`. The queries
/// have been checked.
void search_listed(Call& call, const SegmentView& rows, RowChoice lists, const ExactSearch& search);

/// Reports each query's distance to itself, under the id that the search excludes as its own.
void measure_own_rows(Call& call, ExactSearch search);

}  // namespace nearmost
