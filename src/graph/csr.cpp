// Links that a caller gives, checked.
#include "graph/csr.hpp"

#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "runtime/staging.hpp"

namespace nearmost {
namespace {

[[noreturn]] void refuse_node(std::string_view where, int64_t node, int64_t rows) {
  throw ValueError(message(where, " is ", node, " but there are ", rows,
                           " rows; pass numbers from 0 to ", rows - 1));
}

}  // namespace

Topology topology_from_csr(Call& call, int64_t rows, const ArrayView& offsets,
                           const ArrayView& neighbors, int64_t entry) {
  if (offsets.shape != Shape{rows + 1}) {
    throw ValueError(message("offsets has shape ", describe(offsets.shape), "; pass ",
                             describe({rows + 1}), ", one more than the rows"));
  }
  if (neighbors.shape.size() != 1)
    throw ValueError(message("neighbors has shape ", describe(neighbors.shape), "; pass one axis"));
  if (rows > 0 && (entry < 0 || entry >= rows)) refuse_node("entry", entry, rows);

  LevelLinks level{.offsets = integers_of(call, "offsets", offsets)};
  const std::vector<int64_t>& starts = level.offsets;
  const int64_t total = neighbors.shape[0];
  if (starts[0] != 0)
    throw ValueError(message("offsets[0] is ", starts[0], "; the first offset must be 0"));
  for (int64_t i = 1; i <= rows; ++i) {
    if (starts[i] < starts[i - 1] || starts[i] > total) {
      throw ValueError(message("offsets[", i, "] is ", starts[i], "; pass one from ", starts[i - 1],
                               ", the offset before it, to ", total, ", the length of neighbors"));
    }
  }
  if (starts[rows] != total) {
    throw ValueError(message("offsets[", rows, "] is ", starts[rows], "; the last offset must be ",
                             total, ", the length of neighbors"));
  }
  for (const int64_t node : integers_of(call, "neighbors", neighbors)) {
    if (node < 0 || node >= rows)
      refuse_node(message("neighbors[", level.links.size(), "]"), node, rows);
    level.links.push_back(node);
  }
  Topology topology;
  topology.levels.push_back(std::move(level));
  if (rows > 0) topology.starts.push_back(entry);
  return topology;
}

}  // namespace nearmost
