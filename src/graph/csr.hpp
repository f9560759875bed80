// Links and entry nodes that a caller gives, checked.
#pragma once

#include <string_view>

#include "graph/topology.hpp"
#include "table/table.hpp"

namespace nearmost {

/// Throws, naming the first offset or id that is wrong.
Topology topology_from_csr(Call& call, int64_t rows, const ArrayView& offsets,
                           const ArrayView& neighbors, int64_t entry);

struct Entries {
  Matrix nodes;  ///< as Walk takes them
  Buffer owner;
};

/// `entry` is one id for all queries, one for each, or a padded row of them for each.
Entries load_entries(Call& call, const ArrayView& entry, const Shape& query_shape,
                     const Table& table);

}  // namespace nearmost
