// Checks the arguments of a search, and answers it from a list of segments.
#include "search/request.hpp"

#include <algorithm>

#include "core/element.hpp"
#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "search/exact.hpp"

namespace nearmost {
namespace {

/// An array of one axis becomes one row.
Input input_of(std::string_view name, const ArrayView& array) {
  if (reinterpret_cast<uintptr_t>(array.data) % size_of(array.dtype) != 0) {
    throw ValueError(
        message(name, " is not aligned to the size of ", name_of(array.dtype), "; copy it"));
  }
  const bool is_row = array.shape.size() == 1;
  return {name,
          {array.data, array.dtype, is_row ? 1 : array.shape[0], array.shape.back(),
           is_row ? 0 : array.strides[0], array.strides.back()},
          array.memory};
}

Input check_queries(const ArrayView& queries, const Matrix& data) {
  if (queries.shape.empty() || queries.shape.size() > 2) {
    throw ValueError(message("queries has shape ", describe(queries.shape),
                             "; pass [queries, width], or [width] for one query"));
  }
  if (queries.shape.back() != data.width) {
    throw ValueError(message("queries has shape ", describe(queries.shape), " but data has shape ",
                             describe({data.count, data.width}), "; their widths must be equal"));
  }
  return input_of("queries", queries);
}

std::optional<Input> check_exclude(const ArrayView& exclude, const Shape& result_shape) {
  const Shape& shape = exclude.shape;
  const bool is_one_query = result_shape.size() == 1;
  const bool fits = (shape.size() == 2 && shape[0] == (is_one_query ? 1 : result_shape[0])) ||
                    (shape.size() == 1 && is_one_query);
  if (!fits) {
    const std::string wanted = is_one_query ? "(m,)" : message("(", result_shape[0], ", m)");
    throw ValueError(message("exclude has shape ", describe(shape), "; pass ", wanted,
                             ", a row of ids for each query, padded with -1"));
  }
  if (exclude.size() == 0) return std::nullopt;
  if (!is_integer(exclude.dtype)) {
    throw TypeError(
        message("exclude holds ", name_of(exclude.dtype), "; pass integer ids, padded with -1"));
  }
  return input_of("exclude", exclude);
}

}  // namespace

Input check_data(const ArrayView& data) {
  if (data.shape.size() != 2 || data.shape[1] == 0) {
    throw ValueError(message("data has shape ", describe(data.shape),
                             "; pass [rows, width], with a width of at least 1"));
  }
  return input_of("data", data);
}

Request::Request(const Matrix& data, const std::optional<ArrayView>& queries, int64_t k,
                 const SearchOptions& options)
    : data_(data), result_shape_{data.count, k}, k_(k), include_self_(options.include_self) {
  if (k < 1) throw ValueError(message("k is ", k, "; ask for at least 1 neighbour"));
  if (queries) {
    if (include_self_) {
      throw ValueError(
          "include_self is set and queries are given; it applies only when the rows are searched "
          "among themselves, so leave out one or the other");
    }
    queries_ = check_queries(*queries, data);
    result_shape_ = queries->shape;
    result_shape_.back() = k;
  }
  if (options.exclude) exclude_ = check_exclude(*options.exclude, result_shape_);
}

Problem Request::problem() const {
  return {queries_ ? queries_->matrix.count : data_.count, data_.count, data_.width,
          std::clamp<int64_t>(data_.count, 1, k_),
          (exclude_ ? exclude_->matrix.width : 0) + (queries_ ? 0 : 1)};
}

void Request::answer(Call& call, const Matrix& rows, const Segments& segments, Metric metric,
                     Path path, Memory home, SearchResult& result) const {
  const Resident queries =
      queries_ ? borrow(call, *queries_, stored_as(queries_->matrix.dtype), Use::scratch)
               : Resident{rows, nullptr};
  const Resident excluded =
      exclude_ ? borrow(call, *exclude_, DType::int64, Use::scratch) : Resident{};
  const bool is_float64 = rows.dtype == DType::float64 || queries.matrix.dtype == DType::float64;
  const Memory memory = queries_ ? queries_->memory : home;
  Output distances(call, result_shape_, is_float64 ? DType::float64 : DType::float32, memory);
  Output ids(call, result_shape_, DType::int64, memory);

  ExactSearch search{queries.matrix,
                     queries_ ? "queries" : "data",
                     metric,
                     is_float64,
                     {},
                     path,
                     {distances.data(), static_cast<int64_t*>(ids.data()), k_, 0, 1}};
  if (include_self_) measure_own_rows(call, search);
  search.exclusions = {excluded.matrix, queries_ ? -1 : 0};
  search.report.first_column = include_self_ ? 1 : 0;
  search.report.columns = k_ - search.report.first_column;
  if (search.report.columns > 0) search_exactly(call, segments, search);

  result.distances = distances.deliver();
  result.ids = ids.deliver();
}

}  // namespace nearmost
