// The nodes from which a caller has a search start, checked.
#include "graph/entries.hpp"

#include <algorithm>

#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "runtime/staging.hpp"

namespace nearmost {

Entries load_entries(Call& call, const ArrayView& entry, const Shape& query_shape,
                     const Table& table) {
  const Shape& shape = entry.shape;
  const bool has_several = shape.size() == query_shape.size() + 1 && shape.back() > 0 &&
                           std::equal(query_shape.begin(), query_shape.end(), shape.begin());
  if (!shape.empty() && shape != query_shape && !has_several) {
    throw ValueError(message("entry has shape ", describe(shape),
                             "; pass one id, or one for each query, in shape ",
                             describe(query_shape), ", or a row of them for each, padded with -1"));
  }
  const std::vector<int64_t> ids = integers_of(call, "entry", entry);
  const std::vector<int64_t> nodes = table.ledger->rows_of(table, ids);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i] >= 0 || (has_several && ids[i] == -1)) continue;
    throw ValueError(message(shape.empty() ? "entry" : message("element ", i, " of entry"), " is ",
                             ids[i], ", which is not among the index's ", table.size(), " ids"));
  }
  const int64_t width = has_several ? shape.back() : 1;
  const auto on_device = call.upload(nodes);
  return {
      {on_device.get(), DType::int64, std::ssize(nodes) / width, width, shape.empty() ? 0 : width},
      on_device};
}

}  // namespace nearmost
