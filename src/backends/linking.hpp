// From lists of nearest neighbours to a graph's links. Each phase is one function of a node, which
// a back end runs for every node, in any order.
//
// A link from a to c has a *detour* through b if b is before c in a's list, and c has a better rank
// in b's list than in a's. Links with the fewest detours are kept, which needs no distances and so
// suits every metric. The nodes that link to a node most readily then get links back from it.
#pragma once

#include "backends/bounds.hpp"
#include "core/random.hpp"

namespace nearmost {

inline constexpr int kLargestDegree = 128;
inline constexpr int kLongestList = 3 * kLargestDegree / 2;

/// Every list is padded with kNoRow.
struct Linking {
  enum class Phase : uint8_t { adopt, prune, offer, join };

  Phase phase = Phase::adopt;
  int64_t first = 0;  ///< of the nodes to take, or for `adopt` of the queries
  int64_t count = 0;
  int list_length = 0;
  int degree = 0;
  int most_back = 0;           ///< links back, of a node's
  uint32_t* lists = nullptr;   ///< [node][list_length], nearest first
  uint32_t* links = nullptr;   ///< [node][degree]
  uint64_t* offers = nullptr;  ///< [node][most_back], sorted; they start with all bits set

  /// For `adopt`: a search's ids, [query][list_length], and the nodes that queries and ids stand
  /// for.
  const int64_t* found = nullptr;
  Selection nodes{};
  int64_t node_count = 0;  ///< for the other phases, which take them all in order

  /// `lower(least, value)` is safe beside other threads, and returns what was there before.
  template <class Lower>
  NEARMOST_SHARED void run(int64_t node, Lower lower) const {
    if (phase == Phase::adopt) adopt(node);
    if (phase == Phase::prune) prune(node);
    if (phase == Phase::offer) offer(node, lower);
    if (phase == Phase::join) join(node);
  }

  // ---- The steps of pruning, for a back end that shares a node among threads ----

  static constexpr int kTableBits = 11;
  static constexpr int kTableSize = 1 << kTableBits;

  NEARMOST_SHARED const uint32_t* list_of(int64_t node) const { return lists + node * list_length; }

  NEARMOST_SHARED static uint32_t place_of(uint32_t node) {
    return node * kHashFactor >> (32 - kTableBits);
  }

  /// Fills a cleared table of the listed nodes' ranks, and returns how many there are. Where two
  /// collide the second goes unfound, which only spares it.
  NEARMOST_SHARED int note_ranks(const uint32_t* list, uint8_t* ranks) const {
    int length = 0;
    for (; length < list_length && list[length] != kNoRow; ++length) {
      uint8_t& rank = ranks[place_of(list[length])];
      rank = rank == 0 ? length : rank;
    }
    return length;
  }

  /// `onward` is at `step` in the list of `list[via]`, and the table gives it `rank`.
  NEARMOST_SHARED static int is_detour(const uint32_t* list, int via, int step, uint32_t onward,
                                       int rank) {
    return static_cast<int>(rank > larger(via, step)) & static_cast<int>(list[rank] == onward);
  }

  /// A counting sort, which keeps the order of ranks among equals. `starts` is cleared.
  template <class Count>
  NEARMOST_SHARED void keep_direct(int64_t node, const uint32_t* list, int length,
                                   const Count* detours, uint16_t* starts) const {
    for (int rank = 0; rank < length; ++rank) ++starts[detours[rank] + 1];
    for (int count = 1; count < length; ++count) starts[count] += starts[count - 1];
    uint32_t* kept = links + node * degree;
    for (int place = length; place < degree; ++place) kept[place] = kNoRow;
    for (int rank = 0; rank < length; ++rank) {
      const int place = starts[detours[rank]]++;
      if (place < degree) kept[place] = list[rank];
    }
  }

 private:
  NEARMOST_SHARED void adopt(int64_t query) const {
    uint32_t* list = lists + nodes[query] * list_length;
    for (int rank = 0; rank < list_length; ++rank) {
      const int64_t id = found[(query - first) * list_length + rank];
      list[rank] = id < 0 ? kNoRow : static_cast<uint32_t>(nodes[id]);
    }
  }

  NEARMOST_SHARED void prune(int64_t node) const {
    const uint32_t* list = list_of(node);
    uint8_t ranks[kTableSize] = {};
    uint8_t detours[kLongestList] = {};
    uint16_t starts[kLongestList + 1] = {};
    const int length = note_ranks(list, ranks);
    for (int via = 0; via + 1 < length; ++via) {
      const uint32_t* onward = list_of(list[via]);
#ifdef NEARMOST_ON_CPU
      for (int i = 0; i < list_length && via + 4 < length; i += 16)
        __builtin_prefetch(list_of(list[via + 4]) + i);
#endif
      for (int step = 0; step + 1 < length; ++step) {
        const int rank = ranks[place_of(onward[step])];
        detours[rank] += is_detour(list, via, step, onward[step], rank);
      }
    }
    keep_direct(node, list, length, detours, starts);
  }

  /// Each place keeps the least that it is offered and passes the other on, so the lists end sorted
  /// whatever the order of the offers.
  template <class Lower>
  NEARMOST_SHARED void offer(int64_t node, Lower lower) const {
    for (int rank = 0; rank < degree && links[node * degree + rank] != kNoRow; ++rank) {
      const int64_t target = links[node * degree + rank];
      uint64_t* places = offers + target * most_back;
      // The mixed bits break ties between nodes without favouring the first.
      uint64_t offered =
          static_cast<uint64_t>(rank) << 56U | Random(target).at(node).bits() >> 40U << 32U | node;
      for (int i = 0; i < most_back && offered != ~uint64_t{0}; ++i)
        offered = larger(offered, lower(places[i], offered));
    }
  }

  NEARMOST_SHARED void join(int64_t node) const {
    uint32_t* own = links + node * degree;
    uint32_t forward[kLargestDegree];
    int count = 0;
    for (int i = 0; i < degree; ++i) forward[i] = own[i];
    const auto add = [&](uint32_t other) {
      bool is_new = other != kNoRow && count < degree;
      for (int i = 0; i < count; ++i) is_new &= own[i] != other;
      if (is_new) own[count++] = other;
    };
    for (int i = 0; i < degree - most_back; ++i) add(forward[i]);
    for (int i = 0; i < most_back; ++i) add(static_cast<uint32_t>(offers[node * most_back + i]));
    for (int i = degree - most_back; i < degree; ++i) add(forward[i]);
    while (count < degree) own[count++] = kNoRow;
  }
};

/// A value's part of its row's fingerprint, which is the sum of the parts. Zeros of either sign are
/// alike.
NEARMOST_SHARED uint64_t fingerprint_part(double value, int64_t column) {
  return Random(from_bits<uint64_t>(value + 0.0) * kHashFactor).at(column).at(0).bits();
}

}  // namespace nearmost
