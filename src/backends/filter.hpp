// Which rows a query may return.
#pragma once

#include "core/matrix.hpp"

namespace nearmost {

inline constexpr int kMaskWordRows = 32;

NEARMOST_SHARED bool is_set(const uint32_t* mask, int64_t row) {
  const auto place = static_cast<uint64_t>(row);
  return (mask[place / kMaskWordRows] >> (place % kMaskWordRows) & 1U) != 0;
}

/// By the rows' numbers in the whole index, and the queries' in the whole call.
struct Filter {
  const uint32_t* mask = nullptr;   ///< a bit for each row; null admits all
  const int64_t* groups = nullptr;  ///< by row; null admits all
  const int64_t* wanted = nullptr;  ///< by query: its group
  int64_t most_hidden = 0;          ///< at least the rows that any one query may not return

  NEARMOST_SHARED bool is_active() const { return mask != nullptr || groups != nullptr; }

  NEARMOST_SHARED bool admits(int64_t query, int64_t row) const {
    return (mask == nullptr || is_set(mask, row)) &&
           (groups == nullptr || groups[row] == wanted[query]);
  }
};

/// The ids that a query may not return, by the query's number in the whole call.
struct Exclusions {
  Matrix ids{};  ///< int64; may have no columns
  /// If not negative, query i is itself a row, whose id is `own_first + i` or is listed there.
  int64_t own_first = -1;
  const int64_t* own_ids = nullptr;

  NEARMOST_SHARED int64_t per_query() const { return ids.width + (own_first >= 0 ? 1 : 0); }

  /// Wider rows of ids are sorted. Reading narrower ones through costs no more than a distance.
  static constexpr int64_t kWidestUnsorted = 2048;

  NEARMOST_SHARED bool is_among_sorted(int64_t query, int64_t id) const {
    const auto* sorted = ids.row<int64_t>(query);
    const int64_t place = count_below(sorted, ids.width, id);
    return place < ids.width && sorted[place] == id;
  }

  NEARMOST_SHARED bool is_own(int64_t query, int64_t id) const {
    return own_first >= 0 && id == Selection{own_first, 0, own_ids}[query];
  }
};

}  // namespace nearmost
