// Checks the arguments of a search, and brings its queries to the device in blocks.
#pragma once

#include <functional>
#include <optional>

#include "nearmost/search.hpp"
#include "runtime/staging.hpp"
#include "search/exact.hpp"
#include "search/plan.hpp"
#include "search/segment.hpp"

namespace nearmost {

/// Throws unless `data` is [rows, width], of a type that the metric reads.
Input check_data(const ArrayView& data, Metric metric);

/// Throws unless `rows` is one row or several, like the data's.
Input check_like(std::string_view name, const ArrayView& rows, const Matrix& data, Metric metric);

/// The rows that are searched. With no queries they are those too.
struct OwnRows {
  Matrix rows;
  Selection chosen{};            ///< those that are queries: all, unless some are listed
  const int64_t* ids = nullptr;  ///< of those; null where they are the rows' numbers
  Memory home;                   ///< where results go if there are no queries
};

/// A block of a search's queries, whose arrays are on the call's device. They are numbered from 0.
struct LoadedSearch {
  ExactSearch search;
  RowSpan place;  ///< among all of the queries
  Resident queries;
  Resident excluded;
};

using VisitSearch = std::function<void(LoadedSearch&)>;

/// The arguments of a search, checked against the data.
class Request {
 public:
  Request(const Matrix& data, Formula formula, const std::optional<ArrayView>& queries, int64_t k,
          const std::optional<ArrayView>& exclude, bool include_self);

  Problem problem() const;
  const std::optional<Input>& queries() const { return queries_; }

  /// The results' shape without its last axis.
  Shape query_shape() const { return {result_shape_.begin(), result_shape_.end() - 1}; }

  bool has_float64_result() const;
  Memory result_memory(const OwnRows& own) const { return queries_ ? queries_->memory : own.home; }

  /// `find` reports each query's rows.
  void answer(Call& call, const OwnRows& own, SearchResult& result, const VisitSearch& find) const;

  /// Visits the queries in as few blocks as the device has room for, and at least one. They have no
  /// report yet.
  void for_each_block(Call& call, const OwnRows& own, const VisitSearch& visit) const;

 private:
  LoadedSearch load(Call& call, const OwnRows& own, RowSpan place) const;

  Matrix data_;
  Formula formula_;
  std::optional<Input> queries_;
  std::optional<Input> exclude_;
  Shape result_shape_;
  int64_t k_;
  bool include_self_;
};

}  // namespace nearmost
