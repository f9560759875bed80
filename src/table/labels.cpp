// The ids and groups that a caller gives to new rows, checked.
#include "table/labels.hpp"

#include <algorithm>

#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "runtime/staging.hpp"
#include "table/id_map.hpp"

namespace nearmost {
namespace {

std::vector<int64_t> new_ids(Call& call, const ArrayView& array, int64_t rows) {
  std::vector<int64_t> ids = list_of_ids(call, "ids", array);
  if (std::ssize(ids) != rows) {
    throw ValueError(message("ids has shape ", describe(array.shape), "; pass ", describe({rows}),
                             ", one for each row"));
  }
  const auto negative = std::ranges::find_if(ids, [](int64_t id) { return id < 0; });
  if (negative != ids.end()) {
    throw ValueError(
        message("ids[", negative - ids.begin(), "] is ", *negative, "; ids must not be negative"));
  }
  if (const auto repeat = first_repeat(ids))
    throw ValueError(
        message("ids has ", *repeat, " more than once; give each row an id of its own"));
  return ids;
}

}  // namespace

Labels labels_of(Call& call, int64_t rows, const std::optional<ArrayView>& ids,
                 const std::optional<ArrayView>& groups) {
  Labels labels;
  if (ids) labels.ids = new_ids(call, *ids, rows);
  if (groups) labels.groups = one_for_each(call, "groups", *groups, rows, "row");
  return labels;
}

std::optional<int64_t> first_repeat(std::span<const int64_t> ids) {
  std::optional<int64_t> repeat;
  if (std::ranges::adjacent_find(ids, std::greater_equal()) == ids.end()) return repeat;
  IdMap().put(ids, 0,
              [&](int64_t row, int64_t /*earlier*/) { repeat = repeat.value_or(ids[row]); });
  return repeat;
}

std::vector<int64_t> one_for_each(Call& call, std::string_view name, const ArrayView& array,
                                  int64_t count, std::string_view item) {
  if (!array.shape.empty() && array.shape != Shape{count}) {
    throw ValueError(message(name, " has shape ", describe(array.shape), "; pass one integer, or ",
                             describe({count}), ", one for each ", item));
  }
  std::vector<int64_t> values = integers_of(call, name, array);
  if (array.shape.empty()) values.resize(count, int64_t{values[0]});
  return values;
}

std::vector<int64_t> list_of_ids(Call& call, std::string_view name, const ArrayView& array) {
  if (array.dtype == DType::boolean) {
    throw TypeError(message(name, " holds bool; pass the ids themselves, such as index.ids[mask]"));
  }
  if (array.shape.size() > 1)
    throw ValueError(message(name, " has shape ", describe(array.shape), "; pass one list of ids"));
  return integers_of(call, name, array);
}

}  // namespace nearmost
