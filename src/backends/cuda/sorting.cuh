// Selecting and sorting by the threads of one item.
#pragma once

#include <cub/warp/warp_scan.cuh>

#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {

/// The lowest keys, as many as were asked for, are those below `key` and `ties` of those equal to
/// it.
template <class Key>
struct Cutoff {
  static constexpr uint64_t kAll = ~uint64_t{0};

  Key key;
  uint64_t ties;  ///< kAll if none of them has to be left out
};

template <class Key>
struct Keyed {
  Key key;
  bool counts;
};

/// Calls `visit(i, item_at(i))` for this thread's share of `count` items, loading several at once.
template <class ItemAt, class Visit>
__device__ void for_each_item(int64_t count, ItemAt item_at, Visit visit) {
  constexpr int kInFlight = sizeof(item_at(0)) <= 8 ? 8 : 4;
  const int threads = blockDim.x;
  int64_t first = threadIdx.x;
  for (; first + (kInFlight - 1) * threads < count; first += kInFlight * threads) {
    decltype(item_at(0)) items[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) items[i] = item_at(first + i * threads);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) visit(first + i * threads, items[i]);
  }
  for (; first < count; first += threads) visit(first, item_at(first));
}

/// A radix selection, from the top digit down. It lives in shared memory. Wider digits take
/// fewer passes over the keys, but more tallies to clear and scan, so only large blocks use them.
template <int WidestDigit>
class RadixSelect {
 public:
  /// `key_at(i)` gives a Keyed<Key> of at most `bits` bits. Fewer than 2^32 of them may count.
  template <class Key, class KeyAt>
  __device__ Cutoff<Key> find(int64_t count, uint32_t rank, int bits, KeyAt key_at) {
    Key prefix = 0;
    const int digit_bits = blockDim.x >= 256 ? WidestDigit : 8;
    const unsigned digits = 1U << digit_bits;
    for (int shift = bits; shift > 0;) {
      shift = max(shift - digit_bits, 0);
      for (int digit = threadIdx.x; digit < digits; digit += blockDim.x) tallies_[digit] = 0;
      sync_item();
      for_each_item(count, key_at, [&](int64_t /*i*/, const Keyed<Key>& item) {
        const Key digit = (item.key ^ prefix) >> shift;
        if (item.counts && digit < digits) atomicAdd(&tallies_[digit], 1U);
      });
      sync_item();
      if (threadIdx.x < kWarp) find_digit(rank, digits / kWarp);
      sync_item();
      prefix |= Key{digit_} << shift;
      rank = rank_within_;
      if (takes_all_) return {prefix | ((Key{1} << shift) - 1), Cutoff<Key>::kAll};
    }
    return {prefix, rank};
  }

 private:
  /// One warp finds the digit that holds the `rank`-th tallied key.
  __device__ void find_digit(uint32_t rank, unsigned per_lane) {
    uint32_t digit = threadIdx.x * per_lane;
    uint32_t own = 0;
    // Each lane starts elsewhere in its run, and so in another bank.
#pragma unroll 8
    for (unsigned i = 0; i < per_lane; ++i)
      own += tallies_[digit + ((i + threadIdx.x) & (per_lane - 1))];
    uint32_t before = 0;
    cub::WarpScan<uint32_t>(scan_).ExclusiveSum(own, before);
    if (rank <= before || rank > before + own) return;
    while (before + tallies_[digit] < rank) before += tallies_[digit++];
    digit_ = digit;
    rank_within_ = rank - before;
    takes_all_ = tallies_[digit] == rank - before;
  }

  uint32_t tallies_[1 << WidestDigit];
  cub::WarpScan<uint32_t>::TempStorage scan_;
  uint32_t digit_;
  uint32_t rank_within_;
  bool takes_all_;
};

/// Sorts `count` items in shared memory that has room up to the next power of two, with a bitonic
/// network. It waits for their writers first, and for itself last.
__device__ inline void sort_in_block(Neighbor* items, int count) {
  const int size = count <= 1 ? 1 : 1 << (32 - __clz(count - 1));
  for (int i = count + threadIdx.x; i < size; i += blockDim.x) items[i] = Neighbor::none();
  sync_item();
  for (int run = 2; run <= size; run *= 2) {
    for (int gap = run / 2; gap > 0; gap /= 2) {
      for (int pair = threadIdx.x; 2 * pair < size; pair += blockDim.x) {
        const int low = 2 * pair - (pair & (gap - 1));
        const Neighbor first = items[low];
        const Neighbor second = items[low + gap];
        if ((second < first) == ((low & run) == 0)) {
          items[low] = second;
          items[low + gap] = first;
        }
      }
      sync_item();
    }
  }
}

}  // namespace nearmost::cuda
