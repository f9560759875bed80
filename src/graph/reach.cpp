// Making every node of a level reachable: links to those that have none, and nodes to start from.
#include "graph/reach.hpp"

#include <algorithm>
#include <numeric>

namespace nearmost {
namespace {

constexpr int64_t kCheckpointNodes = 65536;

}  // namespace

void adopt_orphans(Call& call, LevelLinks& level, bool may_replace) {
  // Counts stop here, and are never lowered from it: so they may be too high, and never too low.
  constexpr uint8_t kMany = 255;
  const int64_t degree = level.degree;
  const int64_t nodes = level.nodes();
  std::vector<uint8_t> incoming(nodes);
  for (int64_t node = 0; node < nodes; ++node) {
    for (const uint32_t target : level.links_of(node)) {
      if (target != kNoRow) incoming[target] += incoming[target] < kMany ? 1 : 0;
    }
    if (node % kCheckpointNodes == 0) call.advance(0);
  }
  // A node's first links are its best, and stay.
  const auto adopt = [&](int64_t orphan, int64_t parent) {
    for (int64_t place = degree - 1; place >= degree / 2; --place) {
      uint32_t& link = level.links[parent * degree + place];
      if (link != kNoRow && (!may_replace || incoming[link] <= 2)) continue;
      if (link != kNoRow) --incoming[link];
      link = orphan;
      incoming[orphan] = 1;
      return;
    }
  };
  for (int64_t node = 0; node < nodes; ++node) {
    for (int64_t place = 0; place < degree && incoming[node] == 0; ++place) {
      if (const uint32_t parent = level.links[node * degree + place]; parent != kNoRow)
        adopt(node, parent);
    }
  }
}

bool is_in_pieces(const LevelLinks& level, int64_t count, const std::vector<uint32_t>& nodes) {
  constexpr int64_t kProbes = 12;
  // A larger piece has so many nodes at the next level that it is a piece there too.
  constexpr int64_t kLargestPiece = 4096;
  const int64_t enough = std::min(count / 4, kLargestPiece);
  int64_t trapped = 0;
  for (int64_t probe = 0; probe < kProbes; ++probe) {
    std::vector<uint32_t> reached{nodes[probe * std::ssize(nodes) / kProbes]};
    std::vector<bool> is_reached(level.nodes());
    is_reached[reached[0]] = true;
    for (int64_t i = 0; i < std::ssize(reached) && std::ssize(reached) < enough; ++i) {
      for (const uint32_t link : level.links_of(reached[i])) {
        if (link == kNoRow || is_reached[link]) continue;
        is_reached[link] = true;
        reached.push_back(link);
      }
    }
    trapped += std::ssize(reached) < enough ? 1 : 0;
  }
  return 4 * trapped >= kProbes;
}

std::vector<uint32_t> cover(Call& call, const LevelLinks& level, Random random,
                            const std::vector<uint32_t>& known, const Numbering& in_use) {
  const int64_t nodes = level.nodes();
  std::vector<uint8_t> is_covered(nodes);
  const auto cover_from = [&](int64_t node) {
    is_covered[node] = 1;
    for (const uint32_t near : level.links_of(node)) {
      if (near != kNoRow) __builtin_prefetch(level.links_of(near).data());
    }
    for (const uint32_t near : level.links_of(node)) {
      if (near == kNoRow) continue;
      is_covered[near] = 1;
      for (const uint32_t far : level.links_of(near)) is_covered[far != kNoRow ? far : near] = 1;
    }
  };
  for (std::size_t node = 0; node < in_use.size(); ++node)
    is_covered[node] = in_use[node] == kNoRow ? 1 : 0;
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (i % kCheckpointNodes == 0) call.advance(0);
    if (known[i] != kNoRow) cover_from(known[i]);
  }

  // A step that is coprime to the count takes the nodes in an order that owes nothing to theirs.
  int64_t step = nodes / 3 + random.below(nodes / 3 + 1) + 1;
  while (std::gcd(step, nodes) != 1) ++step;

  std::vector<uint32_t> chosen;
  for (int64_t turn = 0, node = 0; turn < nodes; ++turn, node = (node + step) % nodes) {
    if (turn % kCheckpointNodes == 0) call.advance(0);
    if (is_covered[node] != 0) continue;
    cover_from(chosen.emplace_back(node));
  }
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace nearmost
