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

/// The arguments of a search, checked against the data.
class Request {
 public:
  Request(const Matrix& data, Formula formula, const std::optional<ArrayView>& queries, int64_t k,
          const SearchOptions& options);

  Problem problem() const;
  const std::optional<Input>& queries() const { return queries_; }

  /// The results' shape without its last axis.
  Shape query_shape() const { return {result_shape_.begin(), result_shape_.end() - 1}; }

  /// `rows` are the segments' rows, and `home` is where results go if there are no queries.
  void answer(Call& call, const Matrix& rows, const Segments& segments, Path path, Memory home,
              SearchResult& result) const;

  /// The same by other means: `find` reports each query's rows.
  void answer(Call& call, const Matrix& rows, Memory home, SearchResult& result,
              const std::function<void(ExactSearch&)>& find) const;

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
