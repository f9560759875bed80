// A table's graph, and keeping it up to date.
//
// The graph is a value, as the table is, and lags behind it. Rows added since it was last mended,
// its *tail*, are searched exactly. Rows removed since then are still walked through, and masked.
#pragma once

#include <algorithm>

#include "graph/calibration.hpp"
#include "graph/graph.hpp"
#include "table/table.hpp"

namespace nearmost {

inline constexpr int kSmallestDegree = 4;

struct Linked {
  Graph graph;
  int degree = 0;  ///< with which it is mended or built again
  uint64_t seed = 0;
  std::shared_ptr<Calibration> calibration = std::make_shared<Calibration>(seed, Resident{});
  int64_t built_rows = graph.rows();  ///< when it was last built whole
  int64_t changes = 0;                ///< rows that came or went since then
  bool is_imported = false;           ///< until it is built again
  Removals holes{};                   ///< the removed rows, to which nothing links any more
  std::shared_ptr<const std::vector<uint64_t>> prints{};  ///< of its rows, once it has been mended

  int64_t tail(const Table& table) const { return table.count() - graph.rows(); }
  int64_t unmended(const Table& table) const { return table.removed.count() - holes.count(); }
  int64_t lag(const Table& table) const { return std::max(tail(table), unmended(table)); }
};

/// Over all rows of a table that has none removed.
Graph build_graph(Call& call, const Table& table, int degree, uint64_t seed);

/// Whether the lag now costs searches more than catching up costs updates.
bool is_behind(const Linked& linked, const Table& table, const Traits& traits);

/// Links the tail and unlinks the removed rows. It may compact the table.
void catch_up(Call& call, Linked& linked, Table& table);

/// For a table of just these rows. The graph links to no others.
Linked keeping(Call& call, const Linked& linked, const std::vector<int64_t>& kept);

/// On the call's device, from `from`.
Linked copy(Call& call, const Linked& linked, const Table& from);

}  // namespace nearmost
