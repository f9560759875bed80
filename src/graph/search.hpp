// A search of a table with a graph: which queries walk, and how widely.
#pragma once

#include "graph/linked.hpp"
#include "graph/walk.hpp"
#include "table/filtered.hpp"

namespace nearmost {

/// What a query would take with no filter.
struct Effort {
  WalkSettings settings;
  double compared = 0;     ///< rows, by one walk
  bool must_walk = false;  ///< unless a filter makes exact search the quicker
};

/// For all of a call's queries.
void search_graph(Call& call, const Table& table, const Linked& linked, Restriction& restriction,
                  const Problem& problem, const Effort& effort, ExactSearch& search);

}  // namespace nearmost
