// Links that a caller gives, checked.
#pragma once

#include "graph/topology.hpp"

namespace nearmost {

/// Throws, naming the first offset or id that is wrong.
Topology topology_from_csr(Call& call, int64_t rows, const ArrayView& offsets,
                           const ArrayView& neighbors, int64_t entry);

}  // namespace nearmost
