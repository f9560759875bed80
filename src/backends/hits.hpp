// The rows that a range search finds, on their way from lines of k places to one list.
#pragma once

#include "core/portable.hpp"

namespace nearmost {

struct Hits {
  void* distances = nullptr;
  int64_t* ids = nullptr;
};

/// Counts the hits that each sorted line starts with.
struct HitCount {
  Hits hits;
  bool is_float64 = false;
  int64_t lines = 0;
  int64_t places = 0;
  int64_t most = 0;
  int64_t radius = 0;  ///< by `order_of`
  int64_t* counts = nullptr;

  /// Orders as the float with these bits does. Some devices take tiny floats for zero.
  template <class Bits>
  NEARMOST_SHARED static int64_t order_of(Bits bits) {
    const auto size = static_cast<int64_t>(static_cast<Bits>(bits << 1U) >> 1U);
    return bits >> (8 * sizeof(Bits) - 1) != 0 ? -size : size;
  }

  NEARMOST_SHARED void run(int64_t line) const {
    int64_t low = 0;
    for (int64_t high = most; low < high;) {
      const int64_t middle = (low + high) >> 1;
      const int64_t at = line * places + middle;
      const int64_t order = is_float64 ? order_of(static_cast<const uint64_t*>(hits.distances)[at])
                                       : order_of(static_cast<const uint32_t*>(hits.distances)[at]);
      const bool is_hit = hits.ids[at] >= 0 && order <= radius;
      low = is_hit ? middle + 1 : low;
      high = is_hit ? high : middle;
    }
    counts[line] = low;
  }
};

struct HitRun {
  /// Longer ones would leave most of a GPU idle.
  static constexpr int64_t kLongest = 256;

  int64_t from;
  int64_t to;
  int64_t count;
};

struct HitMove {
  /// The threads that share a run on a GPU.
  static constexpr int kCrew = 32;

  Hits from;
  Hits to;
  bool is_float64 = false;
  const HitRun* runs = nullptr;
  int64_t run_count = 0;

  NEARMOST_SHARED void run(int64_t number, int member, int crew) const {
    is_float64 ? copy<uint64_t>(runs[number], member, crew)
               : copy<uint32_t>(runs[number], member, crew);
  }

 private:
  template <class Bits>
  NEARMOST_SHARED void copy(HitRun run, int member, int crew) const {
    for (int64_t i = member; i < run.count; i += crew) {
      const Bits distance = static_cast<const Bits*>(from.distances)[run.from + i];
      to.ids[run.to + i] = from.ids[run.from + i];
      static_cast<Bits*>(to.distances)[run.to + i] = distance;
    }
  }
};

}  // namespace nearmost
