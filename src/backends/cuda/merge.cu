// merge: each query's best among several searches' results, with a thread to a query.
#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 64;

__global__ void __launch_bounds__(kThreads) merge_shards(const Merging merging) {
  const int64_t query = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (query >= merging.queries) return;
  merging.run(query, [](uint64_t& least, uint64_t value) { lower_to(least, value); });
}

}  // namespace

void CudaQueue::merge(const Merging& merging) {
  launch("merge", merge_shards, {blocks_for(merging.queries, kThreads), kThreads}, merging);
}

}  // namespace nearmost::cuda
