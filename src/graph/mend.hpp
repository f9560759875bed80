// Mends a graph after rows came and went.
#pragma once

#include "graph/linked.hpp"

namespace nearmost {

/// A graph over all of the table's rows but the removed ones. `prints` are the rows' fingerprints.
/// The lowest level of the old graph has `old.degree` links a node.
Graph mend(Call& call, const Table& table, const Linked& old, const std::vector<uint64_t>& prints);

}  // namespace nearmost
