// The nodes from which a caller has a search start, checked.
#pragma once

#include "table/table.hpp"

namespace nearmost {

struct Entries {
  Matrix nodes;  ///< as Walk takes them
  Buffer owner;
};

/// `entry` is one id for all queries, one for each, or a padded row of them for each.
Entries load_entries(Call& call, const ArrayView& entry, const Shape& query_shape,
                     const Table& table);

}  // namespace nearmost
