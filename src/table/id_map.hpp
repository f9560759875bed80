// A hash table from ids to rows, flat so that a lookup can be prefetched. Nothing leaves it.
#pragma once

#include <bit>
#include <span>
#include <utility>
#include <vector>

#include "core/random.hpp"

namespace nearmost {

class IdMap {
 public:
  /// Gives `ids` to the rows from `first_row` on. Calls `replaced(row, earlier row)` for one that
  /// was there; if that throws, the rows before it stay.
  template <class Replaced>
  void put(std::span<const int64_t> ids, int64_t first_row, Replaced replaced) {
    reserve(count_ + ids.size());
    for_each(ids, [&](std::size_t i, std::size_t place) {
      const int64_t row = first_row + static_cast<int64_t>(i);
      Entry& entry = entries_[place];
      if (entry.row >= 0) replaced(row, entry.row);
      count_ += entry.row < 0 ? 1 : 0;
      entry = {ids[i], row};
    });
  }

  /// Calls `found(i, row)` for each of the ids that is there.
  template <class Found>
  void find(std::span<const int64_t> ids, Found found) const {
    if (entries_.empty()) return;
    for_each(ids, [&](std::size_t i, std::size_t place) {
      if (entries_[place].row >= 0) found(i, entries_[place].row);
    });
  }

 private:
  struct Entry {
    int64_t id = 0;
    int64_t row = -1;
  };

  std::size_t home_of(int64_t id) const { return Random(id).at(0).bits() & (entries_.size() - 1); }

  std::size_t place_of(int64_t id) const {
    std::size_t place = home_of(id);
    while (entries_[place].row >= 0 && entries_[place].id != id)
      place = (place + 1) & (entries_.size() - 1);
    return place;
  }

  template <class Visit>
  void for_each(std::span<const int64_t> ids, Visit visit) const {
    constexpr std::size_t kAhead = 16;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (i + kAhead < ids.size()) __builtin_prefetch(&entries_[home_of(ids[i + kAhead])]);
      visit(i, place_of(ids[i]));
    }
  }

  void reserve(std::size_t count) {
    const std::size_t size = std::bit_ceil(count + count / 2 + 1);
    if (size <= entries_.size()) return;
    for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(size))) {
      if (entry.row >= 0) entries_[place_of(entry.id)] = entry;
    }
  }

  std::vector<Entry> entries_;
  std::size_t count_ = 0;
};

}  // namespace nearmost
