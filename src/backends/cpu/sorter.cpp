// Sorts the least of some neighbours, in linear time for usual keys.
#include "backends/cpu/sorter.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

namespace nearmost::cpu {
namespace {

// A larger bucket is dealt again.
constexpr int64_t kMostInserted = 12;
// The ends of this many buckets stay in the nearest cache.
constexpr int kMostBucketBits = 12;

}  // namespace

void Sorter::sort_least(Neighbor* items, int64_t size, int64_t count) {
  const int64_t end = size > kMostInserted ? deal(items, size, count) : size;
  for (int64_t i = 1; i < end; ++i) {
    if (!(items[i] < items[i - 1])) continue;
    const Neighbor item = items[i];
    int64_t place = i;
    for (; place > 0 && item < items[place - 1]; --place) items[place] = items[place - 1];
    items[place] = item;
  }
}

/// Returns how many at the front are then nearly in order. The `count` least are among them.
int64_t Sorter::deal(Neighbor* items, int64_t size, int64_t count) {
  uint64_t least = items[0].key;
  uint64_t greatest = least;
  for (int64_t i = 1; i < size; ++i) {
    least = std::min(least, items[i].key);
    greatest = std::max(greatest, items[i].key);
  }
  if (least == greatest) {
    std::sort(items, items + size);
    return std::min(count, size);
  }
  const int bits = std::min<int>(std::bit_width<uint64_t>(size) + 1, kMostBucketBits);
  const int shift = std::max(std::bit_width(greatest - least) - bits, 0);
  const auto bucket_of = [&](const Neighbor& item) { return (item.key - least) >> shift; };
  const auto buckets = static_cast<int64_t>((greatest - least) >> shift) + 1;

  std::array<uint32_t, std::size_t{1} << kMostBucketBits> places;
  std::fill_n(places.begin(), buckets, 0);
  for (int64_t i = 0; i < size; ++i) ++places[bucket_of(items[i])];
  uint32_t start = 0;
  uint32_t fullest = 0;
  for (int64_t bucket = 0; bucket < buckets; ++bucket) {
    fullest = std::max(fullest, places[bucket]);
    start += std::exchange(places[bucket], start);
  }
  if (std::ssize(room_) < size) room_.resize(size);
  for (int64_t i = 0; i < size; ++i) room_[places[bucket_of(items[i])]++] = items[i];
  int64_t end = count < size ? places[bucket_of(room_[count - 1])] : size;
  std::copy_n(room_.begin(), end, items);

  for (int64_t bucket = 0, first = 0; fullest > kMostInserted && first < end;
       first = places[bucket++]) {
    if (places[bucket] - first <= kMostInserted) continue;
    const int64_t dealt = first + deal(items + first, places[bucket] - first, count - first);
    if (places[bucket] == end) end = dealt;
  }
  return end;
}

}  // namespace nearmost::cpu
