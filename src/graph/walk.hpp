// Graph search, for every back end: a walk finds the finalists, which are then measured.
#pragma once

#include "graph/graph.hpp"
#include "table/table.hpp"

namespace nearmost {

struct WalkSettings {
  int beam = 0;  ///< at least the rows that a query needs
  OwnNode own = OwnNode::none;
  Selection own_rows{};
  Matrix entries{};
  bool may_spread = true;  ///< whether few queries may each take more of the device
  Quorum quorum{};
  bool takes_tail = true;  ///< whether the rows that are newer than the graph are searched too
};

/// The least beam that a walk takes.
inline constexpr int kNarrowestBeam = 8;

/// Whether the device has many walkers and can be stopped only between launches. A CPU's walkers
/// are its threads, whose number must change no result.
inline bool is_wide(const Traits& traits) { return traits.most_breadth > 1; }

/// Returns the numbers of the queries that missed the quorum.
std::vector<int64_t> search_by_walking(Call& call, const Table& table, const Graph& graph,
                                       Naming naming, const ExactSearch& search,
                                       const WalkSettings& settings);

/// Roughly, the rows that a walk compares.
double usual_compared(const Graph& graph, int beam);

/// Roughly, for walks that each compare this many rows.
double walking_seconds(const Graph& graph, const Matrix& rows, double compared, int64_t queries,
                       const Traits& traits);

}  // namespace nearmost
