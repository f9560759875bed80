// sort: a stable radix sort of the rows' keys.
#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "backends/cpu/queue.hpp"

namespace nearmost::cpu {
namespace {

// A pass writes to this many places at once, whose ends must all stay in the nearest caches.
constexpr int kDigitBits = 8;
constexpr int64_t kDigits = int64_t{1} << kDigitBits;
// Each block of keys has counters of its own, so that blocks can run in any order.
constexpr int64_t kBlockKeys = 16384;
static_assert(kSortKeyBits % (2 * kDigitBits) == 0,
              "the last pass must end in the caller's arrays");

}  // namespace

void CpuQueue::sort(uint64_t* keys, uint32_t* order, int64_t count) {
  const Buffer key_room = allocate(count * int64_t{sizeof *keys}, Use::scratch);
  const Buffer order_room = allocate(count * int64_t{sizeof *order}, Use::scratch);
  auto* next_keys = static_cast<uint64_t*>(key_room.get());
  auto* next_order = static_cast<uint32_t*>(order_room.get());
  std::iota(order, order + count, 0U);

  const int64_t blocks = divide_up(count, kBlockKeys);
  std::vector<uint32_t> places(blocks * kDigits);
  for (int shift = 0; shift < kSortKeyBits; shift += kDigitBits) {
    const auto for_each_key = [&](const auto& visit) {
      parallel(blocks, static_cast<double>(std::min(count, kBlockKeys)),
               [&](int64_t begin, int64_t end) {
                 for (int64_t i = begin * kBlockKeys; i < std::min(end * kBlockKeys, count); ++i) {
                   visit(i, places[i / kBlockKeys * kDigits + (keys[i] >> shift) % kDigits]);
                 }
               });
    };
    std::ranges::fill(places, 0);
    for_each_key([](int64_t /*i*/, uint32_t& tally) { ++tally; });

    uint32_t start = 0;
    for (int64_t digit = 0; digit < kDigits; ++digit) {
      for (int64_t block = 0; block < blocks; ++block) {
        start += std::exchange(places[block * kDigits + digit], start);
      }
    }

    for_each_key([&](int64_t i, uint32_t& place) {
      next_keys[place] = keys[i];
      next_order[place++] = order[i];
    });
    std::swap(keys, next_keys);
    std::swap(order, next_order);
  }
}

}  // namespace nearmost::cpu
