// sort, and the merging of runs that top and select also use.
#include <algorithm>
#include <bit>

#include "backends/portable/sorting.hpp"

namespace nearmost::portable {
namespace {

/// A last run with no partner is merged with empty places.
NEARMOST_KERNEL void merge_pairs(const Runs& from, const Runs& to) {
  const int64_t pair = thread_number() / (2 * from.length);
  if (pair >= to.lines * to.count) return;
  const int64_t line = pair / to.count;
  const int64_t first = 2 * (pair - line * to.count);
  const bool is_second = thread_number() - pair * 2 * from.length >= from.length;
  const int64_t i = thread_number() - (2 * pair + (is_second ? 1 : 0)) * from.length;
  const bool has_second = first + 1 < from.count;
  const Neighbor item =
      is_second && !has_second ? Neighbor::none() : from.at(line, first + (is_second ? 1 : 0))[i];
  const int64_t place = merged_place(item, i, is_second, from.at(line, first + (is_second ? 0 : 1)),
                                     is_second || has_second ? from.length : 0);
  if (place < to.length) to.items[pair * to.length + place] = item;
}

NEARMOST_KERNEL void sort_keys(const Runs& runs, const uint64_t* keys, int64_t count) {
  runs.write_first([&](int64_t /*line*/, int64_t i) {
    return i < count ? Neighbor{keys[i], static_cast<uint64_t>(i)} : Neighbor::none();
  });
}

NEARMOST_KERNEL void write_order(const Neighbor* sorted, uint64_t* keys, uint32_t* order,
                                 int64_t count) {
  if (thread_number() >= count) return;
  const Neighbor item = sorted[thread_number()];
  keys[thread_number()] = item.key;
  order[thread_number()] = static_cast<uint32_t>(item.id);
}

}  // namespace

Buffer PortableQueue::sort_lines(int64_t lines, int64_t length, int64_t kept, Runs& runs,
                                 const std::function<void()>& write_first) {
  const auto span =
      static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(length, kLongestRun)));
  runs = {nullptr, lines, std::max<int64_t>(divide_up(length, span), 1),
          std::clamp<int64_t>(kept, 1, span), span};
  Buffer memory = scratch(runs.size(), runs.items);
  write_first();
  while (runs.count > 1) {
    const Runs from = runs;
    runs.count = divide_up(from.count, 2);
    runs.length = std::min(2 * from.length, kept);
    const Buffer read = std::exchange(memory, scratch(runs.size(), runs.items));
    launch(KERNEL(merge_pairs), threads_for(lines * runs.count * 2 * from.length), from, runs);
  }
  return memory;
}

void PortableQueue::sort(uint64_t* keys, uint32_t* order, int64_t count) {
  Runs runs;
  const Buffer memory = sort_lines(
      1, count, count, runs, [&] { launch(KERNEL(sort_keys), runs.grid(), runs, keys, count); });
  launch(KERNEL(write_order), threads_for(count), runs.items, keys, order, count);
}

}  // namespace nearmost::portable
