// Making every node of a level reachable: links to those that have none, and nodes to start from.
#pragma once

#include "core/random.hpp"
#include "graph/topology.hpp"
#include "runtime/call.hpp"

namespace nearmost {

/// Gives each node that nothing links to a link from its nearest neighbour that can spare one, or
/// without `may_replace` that has a free place.
void adopt_orphans(Call& call, LevelLinks& level, bool may_replace = true);

/// Whether the level, of which `count` nodes are in use, seems to be clusters with no links between
/// them, judging from some of `nodes`.
bool is_in_pieces(const LevelLinks& level, int64_t count, const std::vector<uint32_t>& nodes);

/// Nodes, in order, from which every other is at most two links away. They are spread as the data
/// is, and no cluster is without one, however far it is from the rest.
/// What `known` covers is left out, and so are the nodes that `in_use` gives no number.
std::vector<uint32_t> cover(Call& call, const LevelLinks& level, Random random,
                            const std::vector<uint32_t>& known = {}, const Numbering& in_use = {});

}  // namespace nearmost
