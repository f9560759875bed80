// Builds a graph's levels from its rows.
//
// Equal rows become one node. Each level is linked from its nodes' neighbour lists, and the nodes
// that cover it form the next, until few are left. A walk starts from all of those, so every row
// can be reached.
#include "graph/build.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/lists.hpp"
#include "graph/reach.hpp"
#include "runtime/staging.hpp"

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

/// Chains equal rows, as Copies has them, and returns the first of each. Rows are taken for equal
/// if their 64-bit fingerprints are.
std::vector<uint32_t> chain_copies(Call& call, const Matrix& rows, Metric metric,
                                   std::vector<uint32_t>& copies) {
  const auto on_device = call.allocate<uint64_t>(rows.count, Use::scratch);
  call.queue().fingerprint(rows, metric == Metric::cosine, on_device.get());
  const std::vector<uint64_t> prints = call.download(on_device.get(), rows.count);
  std::vector<uint32_t> latest(std::bit_ceil<uint64_t>(2 * rows.count), kNoRow);
  const uint64_t mask = latest.size() - 1;
  std::vector<uint32_t> firsts;
  copies.assign(rows.count, Copies::kEnd);
  for (int64_t row = 0; row < rows.count; ++row) {
    uint64_t place = prints[row] & mask;
    while (latest[place] != kNoRow && prints[latest[place]] != prints[row])
      place = (place + 1) & mask;
    const uint32_t before = std::exchange(latest[place], row);
    if (before == kNoRow) {
      firsts.push_back(row);
    } else {
      copies[before] = (copies[before] & Copies::kFollows) | row;
      copies[row] |= Copies::kFollows;
    }
    if (row % (1 << 20) == 0) call.advance(0);
  }
  if (std::ssize(firsts) == rows.count) copies = {};
  return firsts;
}

std::vector<uint32_t> link_by(Call& call, const Matrix& rows, Formula formula, int degree,
                              int most_back, Random random, Stretch progress) {
  const int length =
      static_cast<int>(std::clamp<int64_t>(rows.count - 1, 1, std::lround(kListPerLink * degree)));
  const auto lists = find_lists(call, rows, formula, length, random, progress);
  const auto links = call.allocate<uint32_t>(rows.count * degree, Use::scratch);
  const auto offers = call.allocate<uint64_t>(rows.count * most_back, Use::scratch);
  call.queue().fill(offers.get(), 0xFF, rows.count * most_back * int64_t{sizeof(uint64_t)});
  for (const auto phase : {Linking::Phase::prune, Linking::Phase::offer, Linking::Phase::join}) {
    constexpr int64_t kLaunchNodes = int64_t{1} << 20;
    for (int64_t first = 0; first < rows.count; first += kLaunchNodes) {
      call.queue().link({phase, first, std::min(kLaunchNodes, rows.count - first), length, degree,
                         most_back, lists.get(), links.get(), offers.get()});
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
  const Resident rows =
      std::ssize(members) == all.count
          ? Resident{all, nullptr}
          : gather(call, all, std::vector<int64_t>(members.begin(), members.end()));
  LevelLinks level{
      .links = formula.metric == Metric::dot
                   ? link_for_dot(call, rows.matrix, degree, random, progress)
                   : link_by(call, rows.matrix, formula, degree, degree / 2, random, progress),
      .degree = degree,
      .rows = members};
  adopt_orphans(call, level);
  return level;
}

/// Numbers the lowest level's nodes as rows. A follower links to its first, for a walk that starts
/// from it.
void number_by_row(Topology& topology, int64_t rows) {
  LevelLinks& lowest = topology.levels[0];
  const std::vector<uint32_t> firsts = std::exchange(lowest.rows, {});
  if (topology.copies.empty()) return;
  for (uint32_t& node : topology.levels.size() > 1 ? topology.levels[1].below : topology.starts)
    node = firsts[node];
  const int64_t degree = lowest.degree;
  const Copies copies{topology.copies.data()};
  std::vector<uint32_t> links(rows * degree, kNoRow);
  for (int64_t node = 0; node < std::ssize(firsts); ++node) {
    std::transform(&lowest.links[node * degree], &lowest.links[node * degree] + degree,
                   &links[firsts[node] * degree],
                   [&](uint32_t link) { return link != kNoRow ? firsts[link] : kNoRow; });
    for (uint32_t row = copies.after(firsts[node]); row != Copies::kEnd; row = copies.after(row))
      links[row * degree] = firsts[node];
  }
  lowest.links = std::move(links);
}

}  // namespace

Topology build_topology(Call& call, const Matrix& rows, Formula formula, int degree,
                        uint64_t seed) {
  Topology topology;
  if (rows.count == 0) return {{{.degree = degree}}, {}, {}};
  std::vector<uint32_t> members = chain_copies(call, rows, formula.metric, topology.copies);
  Stretch progress{0, 0.95 * static_cast<double>(rows.count)};
  while (true) {
    const Random random = Random(seed).at(topology.levels.size());
    const int upper_degree =
        std::max(topology.is_in_pieces ? degree : degree / 2, kSmallestUpperDegree);
    const int links = topology.levels.empty() ? degree : upper_degree;
    LevelLinks level =
        link_level(call, rows, members, formula, links, random.at(0), std::exchange(progress, {}));
    level.below = std::exchange(topology.starts, cover(call, level, random.at(1)));
    const auto starts = std::ssize(topology.starts);
    topology.is_in_pieces = topology.is_in_pieces || is_in_pieces(level, topology.starts);
    topology.levels.push_back(std::move(level));
    if (starts <= (topology.is_in_pieces ? kMostStartsAmongPieces : kMostStarts) ||
        2 * starts > std::ssize(members) || topology.levels.size() == kMostLevels)
      break;
    for (int64_t i = 0; i < starts; ++i) members[i] = members[topology.starts[i]];
    members.resize(starts);
  }
  number_by_row(topology, rows.count);
  return topology;
}

}  // namespace nearmost
