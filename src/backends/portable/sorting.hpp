// Sorting, by a group in its own memory, and by the whole device in sorted runs that are merged.
#pragma once

#include "backends/portable/rows.hpp"

namespace nearmost::portable {

inline constexpr int kLongestRun = 1024;

/// Sorts each `run` of `count` items with a bitonic network; both are powers of two. It waits for
/// their writers first, and for itself last.
inline void sort_in_group(Neighbor* items, int count, int run) {
  sync_group();
  for (int length = 2, gap = 1; length <= run;) {
    for (int pair = thread_in_group(); 2 * pair < count; pair += kGroupThreads) {
      const int low = 2 * pair - (pair & (gap - 1));
      const Neighbor first = items[low];
      const Neighbor second = items[low + gap];
      if ((second < first) == ((low & length & (run - 1)) == 0)) {
        items[low] = second;
        items[low + gap] = first;
      }
    }
    sync_group();
    gap = gap > 1 ? gap / 2 : (length *= 2) / 2;
  }
}

/// Lines of items, each as `count` sorted runs that are padded to one length.
struct Runs {
  Neighbor* items = nullptr;
  int64_t lines = 0;
  int64_t count = 0;
  int64_t length = 0;
  int span = 0;  ///< of first runs: the items of a line from which each is taken, a power of two

  int64_t size() const { return lines * count * length; }
  Neighbor* at(int64_t line, int64_t run = 0) const {
    return items + (line * count + run) * length;
  }

  Grid grid() const { return {divide_up(lines * count * span, kLongestRun), kMostThreads}; }

  /// For a kernel on `grid()`. `item_at(line, i)` is none past the line's end.
  template <class ItemAt>
  void write_first(ItemAt item_at) const {
    auto* sorted = group_array<Neighbor>(kLongestRun);
    const int64_t first_run = group_number() * (kLongestRun / span);
    for (int i = thread_in_group(); i < kLongestRun; i += kGroupThreads) {
      const int64_t run = first_run + i / span;
      const int64_t line = run / count;
      sorted[i] =
          line < lines ? item_at(line, (run - line * count) * span + i % span) : Neighbor::none();
    }
    sort_in_group(sorted, kLongestRun, span);
    for (int i = thread_in_group(); i < kLongestRun; i += kGroupThreads) {
      const int64_t run = first_run + i / span;
      if (run < lines * count && i % span < length) items[run * length + i % span] = sorted[i];
    }
  }
};

/// Where the i-th item of a sorted list goes as it is merged with another. Only the empty places
/// are equal, and those of the second list come last.
inline int64_t merged_place(const Neighbor& item, int64_t i, bool is_second, const Neighbor* other,
                            int64_t other_length) {
  return i + (is_second && !(item < Neighbor::none()) ? other_length
                                                      : count_below(other, other_length, item));
}

}  // namespace nearmost::portable
