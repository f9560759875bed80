// Checks the arguments of a search, and answers it from a list of segments.
#include "search/request.hpp"

#include <algorithm>
#include <vector>

#include "core/element.hpp"
#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "runtime/output.hpp"
#include "search/exact.hpp"

namespace nearmost {
namespace {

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

Resident excluded_ids(Call& call, const Input& exclude) {
  const int64_t width = exclude.matrix.width;
  if (width <= Exclusions::kWidestUnsorted)
    return borrow(call, exclude, DType::int64, Use::scratch);
  Resident copy = copy_of(call, exclude, DType::int64, Use::scratch);
  std::vector<int64_t> ids(width);
  for (int64_t query = 0; query < exclude.matrix.count; ++query) {
    int64_t* row = static_cast<int64_t*>(copy.owner.get()) + query * width;
    call.queue().copy(ids.data(), row, width * int64_t{sizeof(int64_t)});
    std::sort(ids.begin(), ids.end());
    call.queue().copy(row, ids.data(), width * int64_t{sizeof(int64_t)});
    call.advance(0);
  }
  return copy;
}

}  // namespace

Input check_data(const ArrayView& data, Metric metric) {
  if (data.shape.size() != 2 || data.shape[1] == 0) {
    throw ValueError(message("data has shape ", describe(data.shape),
                             "; pass [rows, width], with a width of at least 1"));
  }
  check_type_for(metric, "data", data.dtype);
  return input_of("data", data);
}

Input check_like(std::string_view name, const ArrayView& rows, const Matrix& data, Metric metric) {
  const Input input = rows_of(name, rows);
  check_type_for(metric, name, rows.dtype);
  if (rows.shape.back() != data.width) {
    throw ValueError(message(name, " has shape ", describe(rows.shape), " but data has shape ",
                             describe({data.count, data.width}), "; their widths must be equal"));
  }
  return input;
}

Request::Request(const Matrix& data, Formula formula, const std::optional<ArrayView>& queries,
                 int64_t k, const std::optional<ArrayView>& exclude, bool include_self)
    : data_(data),
      formula_(formula),
      result_shape_{data.count, k},
      k_(k),
      include_self_(include_self) {
  if (k < 1) throw ValueError(message("k is ", k, "; ask for at least 1 neighbour"));
  if (queries) {
    if (include_self_) {
      throw ValueError(
          "include_self is set and queries are given; it applies only when the rows are searched "
          "among themselves, so leave out one or the other");
    }
    queries_ = check_like("queries", *queries, data, formula.metric);
    result_shape_ = queries->shape;
    result_shape_.back() = k;
  }
  if (exclude) exclude_ = check_exclude(*exclude, result_shape_);
}

Problem Request::problem() const {
  return {queries_ ? queries_->matrix.count : data_.count,
          data_.count,
          data_.width,
          std::clamp<int64_t>(data_.count, 1, k_),
          (exclude_ ? exclude_->matrix.width : 0) + (queries_ ? 0 : 1),
          formula_.metric};
}

void Request::answer(Call& call, const Matrix& rows, const Segments& segments, Path path,
                     Memory home, SearchResult& result) const {
  answer(call, {rows, nullptr, home}, result, [&](ExactSearch& search) {
    search.path = path;
    search_exactly(call, segments, search);
  });
}

LoadedSearch Request::load(Call& call, const OwnRows& own) const {
  const Resident queries =
      queries_ ? borrow(call, *queries_, stored_as(queries_->matrix.dtype), Use::scratch)
               : Resident{own.rows, nullptr};
  const Resident excluded = exclude_ ? excluded_ids(call, *exclude_) : Resident{};
  return {{.queries = queries.matrix,
           .queries_name = queries_ ? "queries" : "data",
           .formula = formula_,
           .float64_result = result_type(own.rows.dtype, queries.matrix.dtype) == DType::float64,
           .exclusions = {excluded.matrix, queries_ ? -1 : 0, own.ids},
           .path = Path::exhaustive,
           .report = {}},
          queries_ ? queries_->memory : own.home,
          queries,
          excluded};
}

void Request::answer(Call& call, const OwnRows& own, SearchResult& result,
                     const std::function<void(ExactSearch&)>& find) const {
  LoadedSearch loaded = load(call, own);
  ExactSearch& search = loaded.search;
  Output distances(call, result_shape_, search.float64_result ? DType::float64 : DType::float32,
                   loaded.memory);
  Output ids(call, result_shape_, DType::int64, loaded.memory);
  search.report = {distances.data(), static_cast<int64_t*>(ids.data()), k_, 0, 1};
  if (include_self_) {
    ExactSearch own_search = search;
    own_search.exclusions = {};
    measure_own_rows(call, own_search, own.ids);
  }
  search.report.first_column = include_self_ ? 1 : 0;
  search.report.columns = k_ - search.report.first_column;
  if (search.report.columns > 0) find(search);

  result.distances = distances.deliver();
  result.ids = ids.deliver();
}

}  // namespace nearmost
