// shortlist: applies the sieve's second test and chooses the survivors to measure next.
#include <cub/warp/warp_scan.cuh>

#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kMostThreads = 1024;
constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;

/// The `rank` lowest keys are those below `key`, and `ties` of those equal to it.
struct Cutoff {
  uint32_t key;
  uint32_t ties;
};

struct Shared {
  uint32_t tallies[kDigits];
  cub::WarpScan<uint32_t>::TempStorage scan;
  Cutoff cutoff;
  uint32_t alive;
  uint32_t ties;
  uint32_t chosen;
  uint32_t kept;
};

__device__ uint32_t key_of(const Ranked& ranked) {
  const uint32_t bits = __float_as_uint(ranked.promise);
  return (bits >> 31U) != 0 ? ~bits : bits | 1U << 31U;
}

/// Copies the survivors that pass to the ranking room, and returns how many there are.
__device__ uint32_t test_survivors(const SegmentView& segment, const Batch& batch, int64_t query,
                                   uint32_t count, Shared& shared) {
  const float limit = batch.limit(segment.frame, query);
  const EncodedQuery encoded = batch.encoded[query];
  for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
    const Survivor survivor = batch.survivors.of(query)[i];
    const Slot slot = segment.slots[survivor.slot];
    const GapRange gap = gap_range(batch.metric, encoded, slot, survivor.product);
    if (slot.row != kNoRow && gap.lower <= limit) {
      batch.ranking_room(query)[atomicAdd(&shared.alive, 1U)] = {survivor, gap.promise, slot.row};
    }
  }
  __syncthreads();
  return shared.alive;
}

/// One warp finds the digit that holds the `ties`-th tallied key.
__device__ void narrow_cutoff(Cutoff cutoff, int shift, Shared& shared) {
  constexpr int kPerLane = kDigits / kWarp;
  const uint32_t* tallies = shared.tallies + threadIdx.x * kPerLane;
  uint32_t own = 0;
#pragma unroll
  for (int i = 0; i < kPerLane; ++i) own += tallies[i];
  uint32_t before = 0;
  cub::WarpScan<uint32_t>(shared.scan).ExclusiveSum(own, before);
  if (cutoff.ties <= before || cutoff.ties > before + own) return;
  int digit = 0;
  while (before + tallies[digit] < cutoff.ties) before += tallies[digit++];
  shared.cutoff = {cutoff.key | (threadIdx.x * kPerLane + digit) << shift, cutoff.ties - before};
}

/// A radix selection, from the top digit down.
__device__ Cutoff find_cutoff(const Ranked* ranked, uint32_t count, uint32_t rank, Shared& shared) {
  Cutoff cutoff{0, rank};
  for (int shift = 32 - kDigitBits; shift >= 0; shift -= kDigitBits) {
    for (int digit = threadIdx.x; digit < kDigits; digit += blockDim.x) shared.tallies[digit] = 0;
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
      const uint32_t digit = (key_of(ranked[i]) ^ cutoff.key) >> shift;
      if (digit < kDigits) atomicAdd(&shared.tallies[digit], 1U);
    }
    __syncthreads();
    if (threadIdx.x < kWarp) narrow_cutoff(cutoff, shift, shared);
    __syncthreads();
    cutoff = shared.cutoff;
  }
  return cutoff;
}

__global__ void __launch_bounds__(kMostThreads)
    shortlist_queries(SegmentView segment, Batch batch, bool all) {
  __shared__ Shared shared;
  const int64_t query = blockIdx.x;
  const uint32_t count = batch.survivors.counts[query];
  if (count == 0 || batch.has_overflowed(query)) return;
  if (threadIdx.x == 0) shared.alive = shared.ties = shared.chosen = shared.kept = 0;
  __syncthreads();

  const uint32_t alive = test_survivors(segment, batch, query, count, shared);
  const uint32_t chosen = batch.to_choose(alive, all);
  const Ranked* ranked = batch.ranking_room(query);
  const Cutoff cutoff =
      chosen < alive ? find_cutoff(ranked, alive, chosen, shared) : Cutoff{~0U, alive};

  for (uint32_t i = threadIdx.x; i < alive; i += blockDim.x) {
    const Ranked item = ranked[i];
    const uint32_t key = key_of(item);
    if (key < cutoff.key || (key == cutoff.key && atomicAdd(&shared.ties, 1U) < cutoff.ties)) {
      batch.chosen.of(query)[atomicAdd(&shared.chosen, 1U)] = item.row;
    } else {
      batch.survivors.of(query)[atomicAdd(&shared.kept, 1U)] = item.survivor;
    }
  }
  if (threadIdx.x == 0) {
    batch.chosen.counts[query] = chosen;
    batch.survivors.counts[query] = alive - chosen;
  }
}

}  // namespace

void CudaQueue::shortlist(const SegmentView& segment, const Batch& batch, bool all) {
  const int threads = threads_per_query(batch, batch.needed(), kMostThreads);
  launch("shortlist", shortlist_queries, {blocks_for(batch.queries.count, 1), threads}, segment,
         batch, all);
}

}  // namespace nearmost::cuda
