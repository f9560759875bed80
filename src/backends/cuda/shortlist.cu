// shortlist: applies the sieve's second test and chooses the survivors to measure next.
#include "backends/cuda/sorting.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kMostThreads = 1024;

struct Shared {
  RadixSelect<8> select;
  uint32_t alive;
  uint32_t ties;
  uint32_t chosen;
  uint32_t kept;
};

__device__ uint32_t key_of(const Ranked& ranked) { return rank_key(ranked.promise, false); }

/// Copies the survivors that pass to the ranking room, and returns how many there are.
__device__ uint32_t test_survivors(const SegmentView& segment, const Batch& batch, int64_t query,
                                   uint32_t count, Shared& shared) {
  const float limit = batch.limit(segment.frame, query);
  const EncodedQuery encoded = batch.encoded[query];
  const int64_t number = batch.queries[query];
  for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
    const Survivor survivor = batch.survivors.of(query)[i];
    const Slot slot = segment.slots[survivor.slot];
    const GapRange gap = gap_range(segment.frame.metric, encoded, slot, survivor.product);
    if (slot.row != kNoRow && gap.lower <= limit &&
        batch.filter.admits(number, segment.first_row + slot.row)) {
      batch.ranking_room(query)[atomicAdd(&shared.alive, 1U)] = {survivor, gap.promise, slot.row};
    }
  }
  __syncthreads();
  return shared.alive;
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
  const auto key_at = [&](int64_t i) { return Keyed<uint32_t>{key_of(ranked[i]), true}; };
  const auto cutoff = chosen < alive ? shared.select.find<uint32_t>(alive, chosen, 32, key_at)
                                     : Cutoff<uint32_t>{~0U, alive};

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
  const int threads = threads_per_item(batch.queries.count, batch.needed(), kMostThreads);
  launch("shortlist", shortlist_queries, {blocks_for(batch.queries.count, 1), threads}, segment,
         batch, all);
}

}  // namespace nearmost::cuda
