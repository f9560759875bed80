// The rows that have been removed. Versions share the pages in which they agree, so a removal
// copies one page and not a bit for every row.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "backends/filter.hpp"

namespace nearmost {

/// A bit for each row, as `is_set` reads it.
using Mask = std::vector<uint32_t>;

inline void set_bit(uint32_t* mask, int64_t row) {
  mask[row / kMaskWordRows] |= 1U << (row % kMaskWordRows);
}

class Removals {
 public:
  int64_t count() const { return count_; }

  bool has(int64_t row) const {
    const auto page = static_cast<std::size_t>(row / kPageRows);
    return page < pages_.size() && pages_[page] && is_set(pages_[page]->data(), row % kPageRows);
  }

  /// Negative rows, and those already removed, are passed over.
  void add(std::span<const int64_t> rows);

  /// The others among the first `rows`.
  Mask mask_of_rest(int64_t rows) const;
  std::vector<int64_t> list_rest(int64_t rows) const;

 private:
  static constexpr int64_t kPageRows = 65536;
  using Page = std::array<uint32_t, kPageRows / kMaskWordRows>;

  std::vector<std::shared_ptr<const Page>> pages_;  ///< null where none is removed
  int64_t count_ = 0;
};

}  // namespace nearmost
