// Graph search, for every back end: a walk finds the finalists, which are then measured.
#pragma once

#include "graph/graph.hpp"
#include "search/exact.hpp"

namespace nearmost {

struct WalkSettings {
  int beam = 0;  ///< at least the rows that a query needs
  OwnNode own = OwnNode::none;
  Matrix entries{};
  bool may_spread = true;  ///< whether few queries may each take more of the device
};

/// The least beam that a walk takes.
inline constexpr int kNarrowestBeam = 8;

void search_by_walking(Call& call, const Graph& graph, const ExactSearch& search,
                       const WalkSettings& settings);

/// Roughly, for walks that each compare this many rows.
double walking_seconds(const Graph& graph, double compared, int64_t queries, const Traits& traits);

}  // namespace nearmost
