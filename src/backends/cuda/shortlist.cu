// shortlist: applies the sieve's second test and chooses the survivors to measure next.
#include "backends/cuda/sorting.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kMostThreads = 1024;

struct Shared {
  RadixSelect<8> select;
  uint32_t alive;
  uint32_t left;
  uint32_t ties;
  uint32_t chosen;
  uint32_t kept;
  float ceiling;
};

__device__ uint32_t key_of(const Ranked& ranked) { return rank_key(ranked.gap.upper, false); }

/// Copies the survivors that pass to the ranking room, and returns how many there are.
__device__ uint32_t test_survivors(const SegmentView& segment, const Batch& batch, int64_t query,
                                   uint32_t count, Shared& shared) {
  const float limit = batch.limit(segment.frame, query);
  const EncodedQuery encoded = batch.encoded[query];
  const int64_t number = batch.queries[query];
  for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
    const Survivor survivor = batch.survivors.of(query)[i];
    const Slot slot = segment.slots[survivor.slot];
    const GapRange gap = gap_range(segment.frame, encoded, slot, survivor.product);
    if (slot.row != kNoRow && gap.lower <= limit &&
        batch.filter.admits(number, segment.first_row + slot.row)) {
      batch.ranking_room(query)[atomicAdd(&shared.alive, 1U)] = {survivor, gap};
    }
  }
  __syncthreads();
  return shared.alive;
}

/// Lowers the query's ceiling to what `cutoff` allows, and returns how many that leaves.
__device__ uint32_t lower_ceiling(const Frame& frame, const Batch& batch, int64_t query,
                                  uint32_t alive, uint32_t cutoff, Shared& shared) {
  EncodedQuery& encoded = batch.encoded[query];
  if (threadIdx.x == 0) {
    shared.ceiling = encoded.ceiling =
        fminf(encoded.ceiling, limit_over(frame, encoded, score_of<float>(cutoff, false)));
  }
  __syncthreads();
  uint32_t left = 0;
  for (uint32_t i = threadIdx.x; i < alive; i += blockDim.x)
    left += batch.ranking_room(query)[i].gap.lower <= shared.ceiling ? 1 : 0;
  if (left != 0) atomicAdd(&shared.left, left);
  __syncthreads();
  return shared.left;
}

__global__ void __launch_bounds__(kMostThreads)
    shortlist_queries(SegmentView segment, Batch batch, Shortlisting how) {
  using Choice = Shortlisting::Choice;
  __shared__ Shared shared;
  const int64_t query = blockIdx.x;
  const uint32_t count = batch.survivors.counts[query];
  if (count == 0 || batch.has_overflowed(query)) return;
  if (threadIdx.x == 0) {
    shared.alive = shared.left = shared.ties = shared.chosen = shared.kept = 0;
    shared.ceiling = kFloatInfinity;
  }
  __syncthreads();

  const uint32_t alive = test_survivors(segment, batch, query, count, shared);
  const Ranked* ranked = batch.ranking_room(query);
  Choice choice = Choice::all;
  Cutoff<uint32_t> cutoff{};
  if (batch.is_ranked(alive, how)) {
    const auto key_at = [&](int64_t i) { return Keyed<uint32_t>{key_of(ranked[i]), true}; };
    cutoff = shared.select.find<uint32_t>(alive, batch.needed(), 32, key_at);
    choice = batch.choice_among(
        lower_ceiling(segment.frame, batch, query, alive, cutoff.key, shared), how);
  }

  for (uint32_t i = threadIdx.x; i < alive; i += blockDim.x) {
    const Ranked item = ranked[i];
    if (item.gap.lower > shared.ceiling) continue;
    const uint32_t key = key_of(item);
    if (choice == Choice::all ||
        (choice == Choice::promising &&
         (key < cutoff.key || (key == cutoff.key && atomicAdd(&shared.ties, 1U) < cutoff.ties)))) {
      batch.chosen.of(query)[atomicAdd(&shared.chosen, 1U)] = segment.slots[item.survivor.slot].row;
    } else {
      batch.survivors.of(query)[atomicAdd(&shared.kept, 1U)] = item.survivor;
    }
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    batch.chosen.counts[query] = shared.chosen;
    batch.survivors.counts[query] = shared.kept;
  }
}

}  // namespace

void CudaQueue::shortlist(const SegmentView& segment, const Batch& batch, Shortlisting how) {
  const int threads = threads_per_item(batch.queries.count, batch.needed(), kMostThreads);
  launch("shortlist", shortlist_queries, {blocks_for(batch.queries.count, 1), threads}, segment,
         batch, how);
}

}  // namespace nearmost::cuda
