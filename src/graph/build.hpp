// Builds a graph's levels from its rows.
#pragma once

#include "graph/topology.hpp"
#include "runtime/call.hpp"

namespace nearmost {

/// What each row's part of a graph takes on the device, at most: while it is built, or after.
int64_t graph_row_bytes(int64_t width, int64_t degree);

/// The rows have been checked. Progress counts them.
Topology build_topology(Call& call, const Matrix& rows, Formula formula, int degree, uint64_t seed);

/// How many of its nearest a node chooses its links from.
int list_length_for(int degree);

/// Adds levels until the starts, which cover the highest level's `nodes`, are few.
void add_levels(Call& call, const Matrix& rows, Formula formula, int degree, uint64_t seed,
                int64_t nodes, Topology& topology);

/// Levels that lead to the nodes of one that was made elsewhere.
Topology build_over_imported(Call& call, const Matrix& rows, Formula formula, int degree,
                             LevelLinks lowest);

}  // namespace nearmost
