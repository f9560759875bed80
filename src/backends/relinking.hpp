// Choosing some nodes' links anew, after rows came or went. It is one function of a node, which a
// back end runs for every node, in any order.
//
// A node chooses among its links, the nodes that are offered to it, and in place of each link that
// is gone the nearest of that node's own links. As in linking.hpp those with the fewest detours are
// kept. Old nodes have no lists to give ranks, so here a link from a to c has a detour through b if
// b is nearer than c to a, and nearer than a to c.
#pragma once

#include "backends/linking.hpp"
#include "backends/walking.hpp"

namespace nearmost {

/// What one node's crew shares.
struct RelinkRoom {
  static constexpr int kMostCandidates = 4 * kLargestDegree;
  static constexpr int kSeenBits = 10;

  Waypoint candidates[kMostCandidates];
  uint32_t seen[1 << kSeenBits];
  uint16_t detours[kMostCandidates];
  int count;
  int sure;   ///< the first so many are the links and the offers
  int spare;  ///< how many of the others to consider
};

/// Every list is padded with kNoRow.
struct Relinking {
  Matrix rows;  ///< if they are afar, codes decide alone
  Formula formula;
  NodeCodes codes;
  const uint32_t* node_rows = nullptr;  ///< null if nodes are rows
  const uint32_t* present = nullptr;    ///< a mask of the nodes
  const uint32_t* old_links = nullptr;  ///< [node][degree], read for nodes that are not present
  int degree = 0;
  int offer_width = 0;  ///< at most kLongestList
  int64_t count = 0;
  const uint32_t* nodes = nullptr;   ///< [count]
  const uint32_t* offers = nullptr;  ///< [count][offer_width]
  uint32_t* links = nullptr;         ///< [count][degree], rewritten

  NEARMOST_SHARED uint32_t row_of(uint32_t node) const {
    return node_rows != nullptr ? node_rows[node] : node;
  }

  /// A crew's members take pairs in turn, and its leader alone takes the other steps. The meter has
  /// `prefetch(row, on_codes)`, `key(row, row, on_codes)`, and `count_below(rows, i, key,
  /// on_codes)`, which counts the rows before the i-th whose keys to it are below `key`.
  template <class Crew, class Meter>
  NEARMOST_SHARED void run(int64_t item, RelinkRoom& room, const Crew& crew, Meter& meter) const {
    const uint32_t own = row_of(nodes[item]);
    bool on_codes = codes.codes != nullptr && (rows.is_afar || codes.doubtful[own] == 0);
    if (crew.leads()) collect(item, room);
    crew.sync();
    measure(own, room, crew, meter, on_codes);
    if (on_codes && !rows.is_afar && are_too_coarse(room)) {
      on_codes = false;
      crew.sync();
      measure(own, room, crew, meter, on_codes);
    }
    crew.sync();
    if (crew.leads()) rank(room);
    crew.sync();
    for (int far = crew.member(); far < room.count; far += crew.size()) {
      const int detours = meter.count_below(room.seen, far, room.candidates[far].key(), on_codes);
      if (crew.speaks()) room.detours[far] = detours;
    }
    crew.sync();
    if (crew.leads()) choose(links + item * degree, room);
  }

 private:
  NEARMOST_SHARED void collect(int64_t item, RelinkRoom& room) const {
    constexpr uint32_t kLastPlace = (1U << RelinkRoom::kSeenBits) - 1;
    for (uint32_t place = 0; place <= kLastPlace; ++place) room.seen[place] = kNoRow;
    int count = 0;
    const auto add = [&](uint32_t node) {
      if (node == kNoRow || node == nodes[item] || count == RelinkRoom::kMostCandidates ||
          !is_set(present, node))
        return;
      uint32_t place = seen_place(node, RelinkRoom::kSeenBits);
      while (room.seen[place] != kNoRow && room.seen[place] != node)
        place = (place + 1) & kLastPlace;
      if (room.seen[place] == node) return;
      room.seen[place] = node;
      room.candidates[count++] = Waypoint::of(0, node);
    };
    const uint32_t* own = links + item * degree;
    for (int i = 0; i < degree; ++i) add(own[i]);
    for (int i = 0; i < offer_width; ++i) add(offers[item * offer_width + i]);
    room.sure = count;
    room.spare = 2;
    for (int i = 0; i < degree; ++i) {
      if (own[i] == kNoRow || is_set(present, own[i])) continue;
      room.spare += 2;
      for (int step = 0; step < degree; ++step) add(old_links[int64_t{own[i]} * degree + step]);
    }
    room.count = count;
  }

  template <class Crew, class Meter>
  NEARMOST_SHARED void measure(uint32_t own, RelinkRoom& room, const Crew& crew, Meter& meter,
                               bool on_codes) const {
    constexpr int kAhead = 8;
    for (int i = crew.member() - kAhead * crew.size(); i < room.count; i += crew.size()) {
      if (const int later = i + kAhead * crew.size(); later < room.count)
        meter.prefetch(row_of(room.candidates[later].node()), on_codes);
      if (i < 0) continue;
      const uint32_t node = room.candidates[i].node();
      const uint32_t key = meter.key(own, row_of(node), on_codes);
      if (crew.speaks()) room.candidates[i] = Waypoint::of(key, node);
    }
    crew.sync();
  }

  NEARMOST_SHARED bool are_too_coarse(const RelinkRoom& room) const {
    int close = 0;
    for (int i = 0; i < room.count; ++i)
      close += QueryCode().is_too_coarse({}, room.candidates[i], rows.width) ? 1 : 0;
    return 2 * close > room.count;
  }

  /// Leaves the sure candidates and the nearest of the others, in order, and their rows in `seen`.
  NEARMOST_SHARED void rank(RelinkRoom& room) const {
    const int spare = sort_least(room.candidates + room.sure, room.count - room.sure, room.spare);
    room.count = sort_least(room.candidates, room.sure + spare, room.sure + spare);
    for (int i = 0; i < room.count; ++i) room.seen[i] = row_of(room.candidates[i].node());
  }

  /// Returns how many that is.
  NEARMOST_SHARED static int sort_least(Waypoint* points, int count, int most) {
    for (int i = 1; i < count; ++i) {
      const Waypoint point = points[i];
      if (i >= most && !(point < points[most - 1])) continue;
      int place = smaller(i, most - 1);
      for (; place > 0 && point < points[place - 1]; --place) points[place] = points[place - 1];
      points[place] = point;
    }
    return smaller(count, most);
  }

  /// A counting sort, which keeps the order of distances among equals.
  NEARMOST_SHARED void choose(uint32_t* chosen, RelinkRoom& room) const {
    uint32_t* starts = room.seen;
    for (int i = 0; i <= room.count; ++i) starts[i] = 0;
    for (int i = 0; i < room.count; ++i) ++starts[room.detours[i] + 1];
    for (int i = 1; i < room.count; ++i) starts[i] += starts[i - 1];
    for (int place = room.count; place < degree; ++place) chosen[place] = kNoRow;
    for (int i = 0; i < room.count; ++i) {
      const auto place = static_cast<int>(starts[room.detours[i]]++);
      if (place < degree) chosen[place] = room.candidates[i].node();
    }
  }
};

}  // namespace nearmost
