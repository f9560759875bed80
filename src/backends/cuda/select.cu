// select: merges each query's newly measured rows into its sorted k best.
#include "backends/cuda/sorting.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kMostThreads = 1024;
/// A block sorts this many rows for each of its threads at a time.
constexpr int kPerThread = 2;

/// Each row's new place is its old one plus the rows below it in the other list. Old rows only
/// move back, so moving the last ones first needs no second array.
__device__ void merge_into(Neighbor* best, int64_t k, const Neighbor* sorted, int count) {
  int64_t places[kPerThread];
#pragma unroll
  for (int turn = 0; turn < kPerThread; ++turn) {
    const int i = threadIdx.x + turn * blockDim.x;
    places[turn] = i < count ? i + count_below(best, k, sorted[i]) : k;
  }
  const int64_t filled = count_below(best, k, Neighbor::none());
  sync_item();
  for (int64_t end = filled; end > 0; end -= blockDim.x) {
    const int64_t old = end - 1 - threadIdx.x;
    const Neighbor neighbor = old >= 0 ? best[old] : Neighbor::none();
    const int64_t shift = old >= 0 ? count_below(sorted, count, neighbor) : 0;
    if (!any_in_item(shift > 0)) break;
    if (shift > 0 && old + shift < k) best[old + shift] = neighbor;
  }
#pragma unroll
  for (int turn = 0; turn < kPerThread; ++turn) {
    if (places[turn] < k) best[places[turn]] = sorted[threadIdx.x + turn * blockDim.x];
  }
  sync_item();
}

__global__ void __launch_bounds__(kMostThreads) select_best(Batch batch) {
  extern __shared__ Neighbor shared_memory[];
  const int64_t query = item_number();
  if (query >= batch.queries.count) return;
  const uint32_t total = batch.found.counts[query];
  const uint32_t room = kPerThread * blockDim.x;
  Neighbor* sorted = shared_memory + threadIdx.y * room;
  for (uint32_t first = 0; first < total; first += room) {
    const auto count = static_cast<int>(min(room, total - first));
    for (int i = threadIdx.x; i < count; i += blockDim.x)
      sorted[i] = batch.found.of(query)[first + i];
    sort_in_block(sorted, count);
    merge_into(batch.best + query * batch.k, batch.k, sorted, count);
  }
  if (threadIdx.x == 0) batch.chosen.counts[query] = batch.found.counts[query] = 0;
}

}  // namespace

void CudaQueue::select(const Batch& batch) {
  const int threads =
      threads_per_item(batch.queries.count, divide_up(batch.needed(), kPerThread), kMostThreads);
  const int shared_bytes = kPerThread * threads * static_cast<int>(sizeof(Neighbor));
  launch("select", select_best, items_launch(batch.queries.count, threads, shared_bytes), batch);
}

}  // namespace nearmost::cuda
