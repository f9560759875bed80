// A table's graph, and keeping it up to date.
#include "graph/linked.hpp"

#include <algorithm>
#include <cmath>

#include "graph/build.hpp"
#include "graph/mend.hpp"
#include "graph/walk.hpp"

namespace nearmost {
namespace {

// Catching up takes some time for every row of the graph, and each search pays for every row of the
// lag. The lag may reach this many times the square root of the rows, which balances the two.
constexpr double kLagPerRoot = 6;
// On a GPU, beside which the host's part is slow, it may be longer in a large graph.
constexpr double kWideLagPerRoot = 24;
constexpr double kWideLagShare = 1.0 / 32;
// Mending costs a few times more a row than building. It also keeps the codes' frame and the upper
// levels' nodes, which in the end no longer suit the rows.
constexpr int64_t kRowsPerMended = 2;
constexpr int64_t kChangesPerBuiltRow = 3;

/// Gives a graph with offsets as many places a node as its longest list has, if that is few enough
/// to be mended.
void pad_links(Call& call, Linked& linked) {
  Topology topology = linked.graph.download(call);
  const LevelLinks listed = std::move(topology.levels[0]);
  const Level level{.links = listed.links.data(),
                    .offsets = listed.offsets.data(),
                    .link_count = std::ssize(listed.links)};
  const int64_t nodes = linked.graph.rows();
  int64_t degree = kSmallestDegree;
  for (int64_t node = 0; node < nodes; ++node)
    degree = std::max(degree, level.links_of(node).count);
  if (degree > kLargestDegree) return;
  topology.levels[0] = {.links = std::vector<uint32_t>(nodes * degree, kNoRow), .degree = degree};
  for (int64_t node = 0; node < nodes; ++node) {
    const LinkRun run = level.links_of(node);
    std::copy_n(run.links, run.count, &topology.levels[0].links[node * degree]);
  }
  linked.graph = {call, nodes, topology, linked.graph.codes()};
  linked.degree = static_cast<int>(degree);
  linked.is_imported = true;
}

bool is_much_changed(const Linked& linked, const Table& table) {
  const int64_t changed = linked.lag(table);
  return kRowsPerMended * changed >= table.size() - linked.tail(table) ||
         linked.changes + changed > kChangesPerBuiltRow * linked.built_rows;
}

}  // namespace

Graph build_graph(Call& call, const Table& table, int degree, uint64_t seed) {
  const Topology topology = build_topology(call, table.matrix(), table.formula, degree, seed);
  return {call, table.count(), topology, encode_nodes(call, table.matrix(), table.formula.metric)};
}

bool is_behind(const Linked& linked, const Table& table, const Traits& traits) {
  const auto rows = static_cast<double>(linked.graph.rows());
  const double wide =
      is_wide(traits) ? std::min(kWideLagPerRoot * std::sqrt(rows), kWideLagShare * rows) : 0;
  return static_cast<double>(linked.lag(table)) >
         std::max({kLagPerRoot * std::sqrt(rows), wide, double{kTileRows}});
}

void catch_up(Call& call, Linked& linked, Table& table) {
  const Resident samples = linked.calibration->queries();
  const bool is_outgrown = is_much_changed(linked, table);
  if (!is_outgrown && linked.graph.shape().listed_links >= 0) pad_links(call, linked);
  const GraphShape& shape = linked.graph.shape();
  const bool can_compare = shape.has_codes != 0 || !table.matrix().is_afar;
  if (is_outgrown || !can_compare || shape.listed_links >= 0 || shape.degrees[0] != linked.degree) {
    if (table.removed.count() > 0)
      table = table.keeping(call, table.removed.list_rest(table.count()));
    linked = {build_graph(call, table, linked.degree, linked.seed), linked.degree, linked.seed,
              std::make_shared<Calibration>(linked.seed, samples)};
    return table.seal();
  }
  auto prints = linked.prints ? *linked.prints : std::vector<uint64_t>();
  const auto known = std::ssize(prints);
  const std::vector<uint64_t> more = fingerprints_of(
      call, table.matrix().slice(known, table.count() - known), table.formula.metric);
  prints.insert(prints.end(), more.begin(), more.end());

  linked.changes += linked.lag(table);
  linked.graph = mend(call, table, linked, prints);
  linked.holes = table.removed;
  linked.prints = std::make_shared<const std::vector<uint64_t>>(std::move(prints));
  linked.calibration = std::make_shared<Calibration>(linked.seed, samples);
  table.seal();
}

Linked keeping(Call& call, const Linked& linked, const std::vector<int64_t>& kept) {
  const std::vector<int64_t> nodes(kept.begin(),
                                   std::ranges::lower_bound(kept, linked.graph.rows()));
  Topology topology = linked.graph.download(call);
  keep_rows(topology, nodes);
  Linked fewer = linked;
  fewer.graph = {call, std::ssize(nodes), topology, keeping(call, linked.graph.codes(), nodes)};
  fewer.calibration = std::make_shared<Calibration>(linked.seed, linked.calibration->queries(),
                                                    linked.calibration->points());
  fewer.holes = {};
  fewer.prints = nullptr;
  return fewer;
}

Linked copy(Call& call, const Linked& linked, const Table& from) {
  const auto copy_here = [&](const Matrix& matrix) {
    return copy_of(call, {"index", matrix, from.backend->memory()}, matrix.dtype, Use::kept);
  };
  Linked copied = linked;
  auto array = linked.graph.arrays().begin();
  copied.graph = {linked.graph.shape(), from.matrix().width, from.formula.metric,
                  [&](std::string_view /*name*/, int64_t bytes) {
                    return copy_here({array++->memory.get(), DType::uint8, 1, bytes, bytes}).owner;
                  }};
  copied.calibration = std::make_shared<Calibration>(
      linked.seed, copy_here(linked.calibration->queries().matrix), linked.calibration->points());
  return copied;
}

}  // namespace nearmost
