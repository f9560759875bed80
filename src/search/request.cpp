// Checks the arguments of a search, and brings its queries to the device in blocks.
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
    std::ranges::sort(ids);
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

bool Request::has_float64_result() const {
  return result_type(data_.dtype, queries_ ? queries_->matrix.dtype : data_.dtype) ==
         DType::float64;
}

LoadedSearch Request::load(Call& call, const OwnRows& own, RowSpan place) const {
  const Input all = queries_ ? *queries_ : input_of(call, "data", own.rows);
  const Resident queries =
      own.chosen.listed != nullptr
          ? gather(call, own.rows, {place.first, place.count, own.chosen.listed})
          : borrow(call, all.slice(place.first, place.count), stored_as(all.matrix.dtype),
                   Use::scratch);
  const Resident excluded =
      exclude_ ? excluded_ids(call, exclude_->slice(place.first, place.count)) : Resident{};
  // A search would name a bad query by its number in the block.
  if (place.first > 0) check_rows(call, {all.name, queries.matrix, place.first}, formula_.metric);
  return {{.queries = queries.matrix,
           .queries_name = all.name,
           .formula = formula_,
           .float64_result = has_float64_result(),
           .exclusions = {excluded.matrix, queries_ ? -1 : place.first, own.ids},
           .path = Path::exhaustive,
           .report = {}},
          place,
          queries,
          excluded};
}

void Request::for_each_block(Call& call, const OwnRows& own, const VisitSearch& visit) const {
  // The rest of the room is for the rows' pieces and for scratch.
  constexpr int64_t kRoomParts = 4;
  // Each result is held twice where the rows pass by in pieces.
  constexpr int64_t kResultBytes = 2 * sizeof(Neighbor);
  constexpr int64_t kCountsAndMarks = 48;
  const Problem all = problem();
  const DType dtype = stored_as(queries_ ? queries_->matrix.dtype : data_.dtype);
  const int64_t query_bytes = all.width * size_of(dtype) + all.excluded * int64_t{sizeof(int64_t)} +
                              bytes_of({k_, kResultBytes}, DType::uint8) + kCountsAndMarks;
  const bool is_whole =
      all.queries <= 1 || call.fits(bytes_of({kRoomParts, all.queries, query_bytes}, DType::uint8));
  const int64_t most =
      is_whole ? all.queries : std::max<int64_t>(call.claim_room() / kRoomParts / query_bytes, 1);
  int64_t first = 0;
  do {
    call.count_progress_from(static_cast<double>(first));
    LoadedSearch loaded = load(call, own, {first, std::min(most, all.queries - first)});
    visit(loaded);
    first += most;
  } while (first < all.queries);
}

void Request::answer(Call& call, const OwnRows& own, SearchResult& result,
                     const VisitSearch& find) const {
  Output distances(call, result_shape_, has_float64_result() ? DType::float64 : DType::float32,
                   result_memory(own));
  Output ids(call, result_shape_, DType::int64, result_memory(own));
  int64_t direct_queries = 0;
  for_each_block(call, own, [&](LoadedSearch& loaded) {
    const int64_t first = loaded.place.first * k_;
    const int64_t count = loaded.place.count * k_;
    Report& report = loaded.search.report;
    report = {distances.part(first, count), static_cast<int64_t*>(ids.part(first, count)), k_, 0,
              1};
    if (include_self_) measure_own_rows(call, loaded.search);
    report.first_column = include_self_ ? 1 : 0;
    report.columns = k_ - report.first_column;
    if (report.columns > 0) find(loaded);
    direct_queries += std::exchange(call.stats().direct_queries, 0);
  });
  call.stats().direct_queries = direct_queries;
  result.distances = distances.deliver();
  result.ids = ids.deliver();
}

}  // namespace nearmost
