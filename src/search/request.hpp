// Checks the arguments of a search, and answers it from a list of segments.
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

/// The rows that are searched. With no queries they are those too, and must be all there are.
struct OwnRows {
  Matrix rows;
  const int64_t* ids = nullptr;  ///< null where they are the rows' numbers
  Memory home;                   ///< where results go if there are no queries
};

/// A search whose arrays are on the call's device. It has no report yet.
struct LoadedSearch {
  ExactSearch search;
  Memory memory;  ///< where results go
  Resident queries;
  Resident excluded;
};

/// The arguments of a search, checked against the data.
class Request {
 public:
  Request(const Matrix& data, Formula formula, const std::optional<ArrayView>& queries, int64_t k,
          const std::optional<ArrayView>& exclude, bool include_self);

  Problem problem() const;
  const std::optional<Input>& queries() const { return queries_; }

  /// The results' shape without its last axis.
  Shape query_shape() const { return {result_shape_.begin(), result_shape_.end() - 1}; }

  /// `rows` are the segments' rows, and `home` is where results go if there are no queries.
  void answer(Call& call, const Matrix& rows, const Segments& segments, Path path, Memory home,
              SearchResult& result) const;

  /// The same by other means: `find` reports each query's rows.
  void answer(Call& call, const OwnRows& own, SearchResult& result,
              const std::function<void(ExactSearch&)>& find) const;

  LoadedSearch load(Call& call, const OwnRows& own) const;

 private:
  Matrix data_;
  Formula formula_;
  std::optional<Input> queries_;
  std::optional<Input> exclude_;
  Shape result_shape_;
  int64_t k_;
  bool include_self_;
};

}  // namespace nearmost
