// The rows that have been removed.
#include "table/removals.hpp"

#include <algorithm>

namespace nearmost {

void Removals::add(std::span<const int64_t> rows) {
  std::vector<Page*> copied;
  for (const int64_t row : rows) {
    if (row < 0 || has(row)) continue;
    const auto page = static_cast<std::size_t>(row / kPageRows);
    pages_.resize(std::max(pages_.size(), page + 1));
    copied.resize(pages_.size());
    if (copied[page] == nullptr) {
      const auto copy =
          pages_[page] ? std::make_shared<Page>(*pages_[page]) : std::make_shared<Page>();
      copied[page] = copy.get();
      pages_[page] = copy;
    }
    set_bit(copied[page]->data(), row % kPageRows);
    ++count_;
  }
}

Mask Removals::mask_of_rest(int64_t rows) const {
  constexpr std::size_t kPageWords = std::tuple_size_v<Page>;
  Mask mask(divide_up(rows, kMaskWordRows), ~0U);
  for (std::size_t page = 0; page < pages_.size(); ++page) {
    const std::size_t first = page * kPageWords;
    for (std::size_t word = first; pages_[page] && word < std::min(first + kPageWords, mask.size());
         ++word)
      mask[word] = ~(*pages_[page])[word - first];
  }
  return mask;
}

std::vector<int64_t> Removals::list_rest(int64_t rows) const {
  std::vector<int64_t> rest;
  rest.reserve(std::max<int64_t>(rows - count_, 0));
  for (int64_t row = 0; row < rows; ++row) {
    if (!has(row)) rest.push_back(row);
  }
  return rest;
}

}  // namespace nearmost
