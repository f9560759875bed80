// Builds a graph's levels from its rows.
#pragma once

#include "graph/topology.hpp"
#include "runtime/call.hpp"

namespace nearmost {

/// The rows have been checked. Progress counts them.
Topology build_topology(Call& call, const Matrix& rows, Formula formula, int degree, uint64_t seed);

}  // namespace nearmost
