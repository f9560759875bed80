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
constexpr double kWideLagFactor = 4;
// Mending costs a few times more a row than building. It also keeps the codes' frame and the upper
// levels' nodes, which in the end no longer suit the rows.
constexpr int64_t kRowsPerMended = 2;
constexpr int64_t kChangesPerBuiltRow = 3;
// A calibration stays while fewer rows than one in this many have changed.
constexpr int64_t kRowsPerChange = 32;

bool should_build_again(const Linked& linked, const Table& table) {
  const GraphShape& shape = linked.graph.shape();
  const int64_t changed = std::max(linked.tail(table), linked.unmended(table));
  const int64_t unchanged = table.size() - linked.tail(table);
  return shape.listed_links >= 0 || shape.degrees[0] != linked.degree ||
         kRowsPerMended * changed >= unchanged ||
         linked.changes + changed > kChangesPerBuiltRow * linked.built_rows;
}

}  // namespace

Graph build_graph(Call& call, const Table& table, int degree, uint64_t seed) {
  const Topology topology = build_topology(call, table.matrix(), table.formula, degree, seed);
  return {call, table.count(), topology, encode_nodes(call, table.matrix(), table.formula.metric)};
}

bool is_behind(const Linked& linked, const Table& table, const Traits& traits) {
  const double most = kLagPerRoot * (is_wide(traits) ? kWideLagFactor : 1) *
                      std::sqrt(static_cast<double>(linked.graph.rows()));
  return static_cast<double>(std::max(linked.tail(table), linked.unmended(table))) >
         std::max(most, double{kTileRows});
}

void catch_up(Call& call, Linked& linked, Table& table) {
  const Resident samples = linked.calibration->queries();
  if (should_build_again(linked, table)) {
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

  linked.changes += std::max(linked.tail(table), linked.unmended(table));
  linked.graph = mend(call, table, linked, prints);
  linked.holes = table.removed;
  linked.prints = std::make_shared<const std::vector<uint64_t>>(std::move(prints));
  const bool is_stale = (linked.changes - linked.calibrated_at) * kRowsPerChange > table.size();
  linked.calibration = std::make_shared<Calibration>(
      linked.seed, samples,
      is_stale ? std::vector<Calibration::Point>() : linked.calibration->points());
  if (is_stale) linked.calibrated_at = linked.changes;
  table.seal();
}

Linked keeping(Call& call, const Linked& linked, const std::vector<int64_t>& kept) {
  const std::vector<int64_t> nodes(kept.begin(),
                                   std::lower_bound(kept.begin(), kept.end(), linked.graph.rows()));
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
