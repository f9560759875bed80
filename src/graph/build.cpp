// Builds a graph's levels from its rows.
//
// Equal rows become one node. Each level is linked from its nodes' neighbour lists, and the nodes
// that cover it form the next, until few are left. A walk starts from all of those, so every row
// can be reached.
#include "graph/build.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/lists.hpp"
#include "graph/reach.hpp"
#include "runtime/afar.hpp"

namespace nearmost {
namespace {

// Comparing a query with this many nodes costs no more than walking one more level.
constexpr int64_t kMostStarts = 48;
// Among clusters with no links between them, a wrong turn loses every neighbour, and is worth this
// many.
constexpr int64_t kMostStartsAmongPieces = 2048;
// Longer lists give pruning more to choose from, and take longer to find.
constexpr double kListPerLink = 1.5;
// The levels above the lowest need only lead near, and have half its links, down to this many.
constexpr int kSmallestUpperDegree = 12;
// A hub has this many times the mean number of links to it. Fewer make the level above larger.
constexpr int64_t kHubFactor = 3;

std::vector<uint32_t> link_by(Call& call, const Matrix& rows, Formula formula, int degree,
                              int most_back, Random random, Stretch progress) {
  const int length =
      static_cast<int>(std::clamp<int64_t>(rows.count - 1, 1, list_length_for(degree)));
  const auto lists = find_lists(call, rows, formula, length, random, progress);
  const auto links = call.allocate<uint32_t>(rows.count * degree, Use::scratch);
  const auto offers = call.allocate<uint64_t>(rows.count * most_back, Use::scratch);
  call.queue().fill(offers.get(), 0xFF, rows.count * most_back * int64_t{sizeof(uint64_t)});
  for (const auto phase : {Linking::Phase::prune, Linking::Phase::offer, Linking::Phase::join}) {
    constexpr int64_t kLaunchNodes = int64_t{1} << 20;
    for (int64_t first = 0; first < rows.count; first += kLaunchNodes) {
      call.queue().link({phase,
                         first,
                         std::min(kLaunchNodes, rows.count - first),
                         length,
                         degree,
                         most_back,
                         lists.get(),
                         links.get(),
                         offers.get(),
                         nullptr,
                         {},
                         rows.count});
      call.advance(0, 0.1);
    }
  }
  return call.download(links.get(), rows.count * degree);
}

/// Under dot, nearly all links would lead to the few longest rows. So half go by direction alone,
/// which reaches every row, and half by product, which climbs to the long ones.
std::vector<uint32_t> link_for_dot(Call& call, const Matrix& rows, int degree, Random random,
                                   Stretch progress) {
  const int by_product = degree / 2;
  const int by_direction = degree - by_product;
  const std::vector<uint32_t> climbing =
      link_by(call, rows, {Metric::dot}, by_product, 0, random, progress.part(0, 0.5));
  const std::vector<uint32_t> turning = link_by(call, rows, {Metric::cosine}, by_direction,
                                                by_direction / 2, random, progress.part(0.5, 1));
  std::vector<uint32_t> links(rows.count * degree);
  for (int64_t node = 0; node < rows.count; ++node) {
    std::copy_n(&climbing[node * by_product], by_product, &links[node * degree]);
    std::copy_n(&turning[node * by_direction], by_direction, &links[node * degree + by_product]);
  }
  return links;
}

/// `members` are the level's rows, in order.
LevelLinks link_level(Call& call, const Matrix& all, const std::vector<uint32_t>& members,
                      Formula formula, int degree, Random random, Stretch progress) {
  const Resident rows = std::ssize(members) == all.count
                            ? Resident{all, nullptr}
                            : gather_anywhere(call, all, {members.begin(), members.end()},
                                              graph_row_bytes(all.width, degree), Use::scratch);
  LevelLinks level{
      .links = formula.metric == Metric::dot
                   ? link_for_dot(call, rows.matrix, degree, random, progress)
                   : link_by(call, rows.matrix, formula, degree, degree / 2, random, progress),
      .degree = degree,
      .rows = members};
  adopt_orphans(call, level);
  return level;
}

/// Numbers the lowest level's nodes as rows.
void number_by_row(Topology& topology, int64_t rows) {
  LevelLinks& lowest = topology.levels[0];
  const std::vector<uint32_t> firsts = std::exchange(lowest.rows, {});
  if (topology.copies.empty()) return;
  for (uint32_t& node : topology.levels.size() > 1 ? topology.levels[1].below : topology.starts)
    node = firsts[node];
  const int64_t degree = lowest.degree;
  std::vector<uint32_t> links(rows * degree, kNoRow);
  for (int64_t node = 0; node < std::ssize(firsts); ++node) {
    std::transform(&lowest.links[node * degree], &lowest.links[node * degree] + degree,
                   &links[firsts[node] * degree],
                   [&](uint32_t link) { return link != kNoRow ? firsts[link] : kNoRow; });
  }
  lowest.links = std::move(links);
  link_followers(topology, firsts);
}

/// `nodes`, and those that far more links lead to than to most, in order.
std::vector<uint32_t> with_hubs(const LevelLinks& level, const std::vector<uint32_t>& nodes) {
  std::vector<int64_t> incoming(level.nodes());
  for (const uint32_t target : level.links) {
    if (target != kNoRow) ++incoming[target];
  }
  const int64_t bar =
      kHubFactor * std::accumulate(incoming.begin(), incoming.end(), int64_t{0}) / level.nodes();
  for (const uint32_t node : nodes) incoming[node] = bar + 1;
  std::vector<uint32_t> chosen;
  for (uint32_t node = 0; node < incoming.size(); ++node) {
    if (incoming[node] > bar) chosen.push_back(node);
  }
  return chosen;
}

}  // namespace

int list_length_for(int degree) { return static_cast<int>(std::lround(kListPerLink * degree)); }

int64_t graph_row_bytes(int64_t width, int64_t degree) {
  constexpr int64_t kLinkBytes = 14;  // for its list of neighbours, its links and its offers
  return std::max(kLinkBytes * degree, width + 2 * degree * int64_t{sizeof(uint32_t)});
}

void add_levels(Call& call, const Matrix& rows, Formula formula, int degree, uint64_t seed,
                int64_t nodes, Topology& topology) {
  while (true) {
    const LevelLinks& top = topology.levels.back();
    const auto starts = std::ssize(topology.starts);
    topology.is_in_pieces = topology.is_in_pieces || is_in_pieces(top, nodes, topology.starts);
    if (starts <= (topology.is_in_pieces ? kMostStartsAmongPieces : kMostStarts) ||
        2 * starts > nodes || topology.levels.size() == kMostLevels)
      return;
    std::vector<uint32_t> members = topology.starts;
    if (!top.rows.empty()) renumber(members, top.rows);
    const Random random = Random(seed).at(topology.levels.size());
    const int links = std::max(topology.is_in_pieces ? degree : degree / 2, kSmallestUpperDegree);
    LevelLinks level = link_level(call, rows, members, formula, links, random.at(0), {});
    level.below = std::exchange(topology.starts, cover(call, level, random.at(1)));
    topology.levels.push_back(std::move(level));
    nodes = starts;
  }
}

Topology build_topology(Call& call, const Matrix& rows, Formula formula, int degree,
                        uint64_t seed) {
  Topology topology;
  if (rows.count == 0) return {{{.degree = degree}}, {}, {}};
  const std::vector<uint32_t> firsts =
      chain_copies(call, fingerprints_of(call, rows, formula.metric), {}, topology.copies);
  const Random random = Random(seed).at(0);
  topology.levels.push_back(link_level(call, rows, firsts, formula, degree, random.at(0),
                                       {0, 0.95 * static_cast<double>(rows.count)}));
  topology.starts = cover(call, topology.levels[0], random.at(1));
  add_levels(call, rows, formula, degree, seed, std::ssize(firsts), topology);
  number_by_row(topology, rows.count);
  return topology;
}

Topology build_over_imported(Call& call, const Matrix& rows, Formula formula, int degree,
                             LevelLinks lowest) {
  Topology topology;
  topology.levels.push_back(std::move(lowest));
  if (rows.count == 0) return topology;
  topology.starts = cover(call, topology.levels[0], Random(0));
  // Under dot the rows that win most queries are linked to by all and link to few, so a walk that
  // enters among the others may never reach the right ones.
  if (formula.metric == Metric::dot)
    topology.starts = with_hubs(topology.levels[0], topology.starts);
  add_levels(call, rows, formula, degree, 0, rows.count, topology);
  return topology;
}

}  // namespace nearmost
