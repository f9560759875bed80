// A graph as kernels see it, and the rules of a walk that are the same on every device.
//
// A walk keeps a *beam*: the nearest nodes seen so far, in order. It expands the nearest that it
// has not yet expanded, and stops when there is none. Nodes that were seen are kept in a small
// table that may forget: one that is seen again is either still in the beam or too far to enter it,
// so only the work depends on the table.
#pragma once

#include <cmath>

#include "backends/batch.hpp"
#include "backends/inspection.hpp"

namespace nearmost {

inline constexpr int64_t kMostNodes = (int64_t{1} << 31) - 2;
inline constexpr int kWidestBeam = 4096;
inline constexpr int kMostLevels = 12;
/// Past this width an int32 sum of squared differences of codes could overflow.
inline constexpr int64_t kWidestNodeCode = 16384;

struct LinkRun {
  const uint32_t* links;  ///< kNoRow stands for none
  int64_t count;
};

/// Level 0 has the rows as its nodes. Each level above it has some of the nodes below.
///
/// The arrays may be those of a mapped file that is damaged, so a walk checks whatever it reads
/// from them.
struct Level {
  const uint32_t* links = nullptr;
  const int64_t* offsets = nullptr;  ///< by node, and one more; null if all have `degree` links
  int64_t degree = 0;
  const uint32_t* rows = nullptr;   ///< by node; null at level 0
  const uint32_t* below = nullptr;  ///< by node: its number at the level below
  int64_t link_count = 0;
  uint32_t count = 0;  ///< of nodes; a link from here on is none
  uint32_t last_row = 0;
  uint32_t last_below = 0;

  NEARMOST_SHARED LinkRun links_of(int64_t node) const {
    if (offsets == nullptr) return {links + node * degree, degree};
    const int64_t first = offsets[node];
    const int64_t end = offsets[node + 1];
    if (first < 0 || end < first || end > link_count) return {links, 0};
    return {links + first, end - first};
  }

  NEARMOST_SHARED uint32_t row_of(uint32_t node) const {
    return rows != nullptr ? smaller(rows[node], last_row) : node;
  }

  NEARMOST_SHARED uint32_t node_below(uint32_t node) const {
    return smaller(below[node], last_below);
  }
};

/// Rows that are equal are one node, the first of them. The others follow it in a chain.
struct Copies {
  static constexpr uint32_t kFollows = 1U << 31U;
  static constexpr uint32_t kEnd = kFollows - 1;

  const uint32_t* next = nullptr;  ///< by row, with kFollows set on all but the first; may be null
  uint32_t count = 0;

  NEARMOST_SHARED bool follows(uint32_t row) const {
    return next != nullptr && next[row] >= kFollows;
  }
  NEARMOST_SHARED uint32_t after(uint32_t row) const {
    const uint32_t later = next != nullptr ? next[row] & kEnd : kEnd;
    return later > row && later < count ? later : kEnd;
  }
};

/// Placed rows as int8, all with one scale, so that a code alone gives a distance. The few values
/// beyond the scale are clipped.
struct NodeCodes {
  Frame frame;
  double inverse_scale = 0;
  int8_t* codes = nullptr;  ///< [row][bytes]; null if walks read the rows
  /// By row: whether its code makes it seem nearer than it is, being clipped or under cosine zero.
  uint8_t* doubtful = nullptr;

  NEARMOST_SHARED int64_t bytes() const { return round_up(frame.width, kColumnPadding); }

  NEARMOST_SHARED float level_of(double value, double weight, int64_t column) const {
    return static_cast<float>((value * weight - frame.centre[column]) * frame.unit * inverse_scale);
  }

  NEARMOST_SHARED static bool is_clipped(float level) {
    return !(fabsf(level) < kLargestRowCode + 1);
  }

  /// NaN becomes a code too.
  NEARMOST_SHARED static int code_of(float level) {
    constexpr float kLargest = kLargestRowCode;
    constexpr float kRounder = 0x1.8p23F;
    const float clipped = level > -kLargest ? (level < kLargest ? level : kLargest) : -kLargest;
    return from_bits<int>(clipped + kRounder) - from_bits<int>(kRounder);
  }
};

struct GraphView {
  Matrix rows;
  Level levels[kMostLevels];
  int level_count = 0;
  const uint32_t* starts = nullptr;  ///< nodes of the highest level
  int64_t start_count = 0;
  Copies copies;
  NodeCodes codes;
};

/// A place in a beam: a key in the order of distances, a node, and whether it has been expanded.
struct Waypoint {
  uint64_t bits;

  NEARMOST_SHARED static Waypoint of(uint32_t key, uint32_t node) {
    return {uint64_t{key} << 32U | node << 1U};
  }
  NEARMOST_SHARED static Waypoint none() { return {~uint64_t{0}}; }

  NEARMOST_SHARED uint32_t key() const { return bits >> 32U; }
  NEARMOST_SHARED uint32_t node() const { return static_cast<uint32_t>(bits) >> 1U; }
  NEARMOST_SHARED bool is_expanded() const { return (bits & 1U) != 0; }
  NEARMOST_SHARED bool is_same(Waypoint other) const { return (bits ^ other.bits) <= 1; }
  NEARMOST_SHARED bool operator<(Waypoint other) const { return bits < other.bits; }
};

NEARMOST_SHARED uint32_t measured_key(double distance) { return key_of(distance, true) >> 32U; }

/// A query's code, with what it needs to judge its keys: squared distances between codes, or for
/// dot their negated products.
struct QueryCode {
  static constexpr uint32_t kZeroKey = 1U << 31U;

  bool is_dot = false;
  int squares = 0;
  float clipped = 0;  ///< the squares of what clipping took

  NEARMOST_SHARED static uint32_t key(int sum) { return static_cast<uint32_t>(sum) + kZeroKey; }

  /// Writes `code`, to the padded width. A crew shares the columns, as it does in CentreUpdate.
  template <class Crew, class Code>
  NEARMOST_SHARED static QueryCode encode(const NodeCodes& codes, const double* values,
                                          const Crew& crew, Code* code) {
    const Frame& frame = codes.frame;
    const bool is_dot = frame.metric == Metric::dot;
    double weight = 1;
    if (!is_euclidean(frame.metric)) {
      double peak = 0;
      double squares = 0;
      for (int64_t column = crew.member(); column < frame.width; column += crew.size()) {
        peak = larger(peak, fabs(values[column]));
        squares += values[column] * values[column];
      }
      weight = is_dot ? kLargestRowCode / crew.most(peak)
                      : inverse_norm(crew.sum(squares), values, frame.width);
    }
    const auto level_at = [&](int64_t column) {
      return is_dot ? static_cast<float>(values[column] * weight)
                    : codes.level_of(values[column], weight, column);
    };
    int squares = 0;
    int is_clipped = 0;
    for (int64_t column = crew.member(), end = codes.bytes(); column < end; column += crew.size()) {
      const int rounded = NodeCodes::code_of(level_at(column));
      code[column] = static_cast<Code>(rounded);
      squares += rounded * rounded;
      is_clipped |= NodeCodes::is_clipped(level_at(column)) ? 1 : 0;
    }
    // In a loop of its own, this sum does not keep the first from vectorising.
    float clipped = 0;
    for (int64_t column = crew.member(); is_clipped != 0 && column < frame.width;
         column += crew.size()) {
      const float excess = fabsf(level_at(column)) - kLargestRowCode;
      clipped += excess < 0 ? 0 : excess * excess;
    }
    return {is_dot, crew.sum(squares), crew.sum(clipped)};
  }

  /// The usual error of a key, from both sides' rounding.
  NEARMOST_SHARED float noise(uint32_t key, int64_t width) const {
    if (is_dot) return sqrtf(static_cast<float>(squares) / 6);
    return sqrtf(static_cast<float>(key - kZeroKey) + 2) *
           (0.82F + 6 * sqrtf(clipped / static_cast<float>(width)));
  }

  /// Whether rounding or clipping is much of what tells a beam's nodes apart. True for NaN.
  NEARMOST_SHARED bool is_too_coarse(Waypoint first, Waypoint last, int64_t width) const {
    if (is_dot)
      return !(static_cast<float>(last.key() - first.key()) > 3 * noise(0, width) + clipped);
    const float rounding = static_cast<float>(width) / 6;
    return !(static_cast<float>(last.key() - kZeroKey) > 8 * rounding + 16 * clipped);
  }
};

/// What a query that is itself a row of the graph does with its own node. One that is held out
/// excludes it first.
enum class OwnNode : uint8_t { none, starts, is_held_out };

/// The first `depth` nodes of a finished beam should hold so many rows that the filter admits.
struct Quorum {
  int rows = 0;
  int depth = 0;
};

/// Fills a batch's `chosen` with each query's finalists. On codes, a query for which they are too
/// coarse overflows instead.
struct Walk {
  GraphView graph;
  bool on_codes = false;
  int beam = 0;
  int upper_beam = 0;  ///< at the levels above the lowest; no wider
  int breadth = 1;     ///< nodes expanded at a time, where a device can spread a walk
  OwnNode own = OwnNode::none;
  /// int64 rows, by the query's number and padded with -1. With no columns, the levels above find
  /// them.
  Matrix entries{};
  Selection own_rows{};  ///< by the query's number, for one that starts at its own node
  Quorum quorum{};
  uint8_t* is_starved = nullptr;  ///< by the query's number: whether it missed that; may be null

  NEARMOST_SHARED int first_level() const { return entries.width > 0 ? 0 : graph.level_count - 1; }
  NEARMOST_SHARED int64_t start_count() const {
    return entries.width > 0 ? entries.width : graph.start_count;
  }

  NEARMOST_SHARED uint32_t start(int64_t number, int64_t i) const {
    return entries.width > 0 ? static_cast<uint32_t>(entries.row<int64_t>(number)[i])
                             : graph.starts[i];
  }

  NEARMOST_SHARED int beam_at(int level) const { return level == 0 ? beam : upper_beam; }

  NEARMOST_SHARED uint32_t held_out(const Batch& batch, int64_t number) const {
    return own == OwnNode::is_held_out ? *batch.exclusions.ids.row<int64_t>(number) : kNoRow;
  }

  /// The length of a query's list, which copies lengthen.
  NEARMOST_SHARED int64_t most_finalists(int64_t needed) const {
    return beam + (graph.copies.next != nullptr ? 4 * needed : 0);
  }

  NEARMOST_SHARED void conclude(const Batch& batch, int64_t query, const Waypoint* points,
                                int count, const QueryCode& code) const {
    const bool is_coarse = on_codes && count == beam &&
                           code.is_too_coarse(points[0], points[count - 1], graph.rows.width);
    if (is_coarse || !list_finalists(batch, query, points, count, code))
      batch.survivors.counts[query] = batch.survivors.capacity + 1;
  }

 private:
  /// Lists those of a finished beam that could be among the nearest, for all that its keys can
  /// tell. False if codes cannot tell apart so many rows with copies that there is no room for
  /// them.
  NEARMOST_SHARED bool list_finalists(const Batch& batch, int64_t query, const Waypoint* points,
                                      int count, const QueryCode& code) const {
    const int64_t number = batch.queries[query];
    const int64_t needed = batch.needed();
    uint32_t* chosen = batch.chosen.of(query);
    uint32_t listed = 0;
    int64_t trusted = 0;
    int64_t shallow = 0;
    int64_t room = most_finalists(needed) - beam;
    uint32_t last = ~0U;
    float slack = 0;
    for (int i = 0; i < count; ++i) {
      const uint32_t key = points[i].key();
      if (key > last && static_cast<float>(key - last) > slack) break;
      const uint32_t first = points[i].node();
      // A follower is in the beam only as an entry, and its first lists it.
      if (graph.copies.follows(first)) continue;
      int64_t rows = 0;
      for (uint32_t row = first; row != Copies::kEnd && rows < needed;
           row = graph.copies.after(row)) {
        if (!batch.filter.admits(number, row)) continue;
        if (rows > 0 && room == 0 && on_codes) return false;
        if (rows > 0 && room == 0) break;
        room -= rows > 0 ? 1 : 0;
        chosen[listed++] = row;
        ++rows;
      }
      shallow += i < quorum.depth ? rows : 0;
      if (trusted >= needed || (on_codes && graph.codes.doubtful[first] != 0)) continue;
      trusted += rows;
      if (trusted < needed) continue;
      last = key;
      slack = on_codes ? 3 * code.noise(key, graph.rows.width) : 0;
    }
    batch.chosen.counts[query] = listed;
    if (is_starved != nullptr) is_starved[number] = shallow < quorum.rows ? 1 : 0;
    return true;
  }
};

/// Where a node goes in a table of 2^bits seen nodes.
NEARMOST_SHARED uint32_t seen_place(uint32_t node, int bits) {
  return node * kHashFactor >> (32 - bits);
}

}  // namespace nearmost
