// Merging the results of several searches. It is one function of a query, which a back end runs for
// every query, in any order.
#pragma once

#include "backends/batch.hpp"

namespace nearmost {

/// One search's results: [query][column], from `first` on among all searches'.
struct Shard {
  int64_t first;
  int64_t columns;
};

struct Merging {
  const double* distances = nullptr;
  const int64_t* ids = nullptr;  ///< a negative one marks an unfilled place
  const Shard* shards = nullptr;
  int64_t shard_count = 0;
  int64_t queries = 0;
  int64_t* heads = nullptr;  ///< [query][shard], zero at first: each line's next place
  Report report;
  bool float64_result = false;
  Status* status = nullptr;  ///< `first_bad_row` becomes shard * queries + query, if out of order

  /// `lower(least, value)` is safe beside other threads.
  template <class Lower>
  NEARMOST_SHARED void run(int64_t query, Lower lower) const {
    for (int64_t shard = 0; shard < shard_count; ++shard) {
      if (!is_in_order(shards[shard], query)) lower(status->first_bad_row, shard * queries + query);
    }
    const int64_t* written = report.ids + query * report.stride;
    uint64_t last_key = Neighbor::none().key;
    int64_t first_tied = 0;
    for (int64_t column = 0; column < report.columns;) {
      const Neighbor next = take_least(query);
      if (next.key != last_key) first_tied = column;
      last_key = next.key;
      // A row that several shards hold comes from each of them.
      bool is_repeat = false;
      for (int64_t tied = first_tied; tied < column && next < Neighbor::none(); ++tied)
        is_repeat |= written[tied] == static_cast<int64_t>(next.id);
      if (!is_repeat) report.write(next, float64_result, query, column++);
    }
  }

 private:
  NEARMOST_SHARED bool is_in_order(const Shard& shard, int64_t query) const {
    const int64_t first = shard.first + query * shard.columns;
    double last = -kInfinity;
    for (int64_t place = first; place < first + shard.columns; ++place) {
      if (ids[place] < 0) continue;
      if (!(distances[place] >= last)) return false;
      last = distances[place];
    }
    return true;
  }

  NEARMOST_SHARED Neighbor take_least(int64_t query) const {
    Neighbor least = Neighbor::none();
    int64_t* taken = nullptr;
    for (int64_t i = 0; i < shard_count; ++i) {
      const Shard shard = shards[i];
      const int64_t first = shard.first + query * shard.columns;
      int64_t& head = heads[query * shard_count + i];
      while (head < shard.columns && ids[first + head] < 0) ++head;
      if (head == shard.columns) continue;
      const Neighbor neighbor{key_of(distances[first + head], true),
                              static_cast<uint64_t>(ids[first + head])};
      if (!(neighbor < least)) continue;
      least = neighbor;
      taken = &head;
    }
    if (taken != nullptr) ++*taken;
    return least;
  }
};

}  // namespace nearmost
