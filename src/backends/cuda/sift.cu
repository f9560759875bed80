// sift: chooses the rows whose entries in a block could beat a query's worst.
#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 128;
constexpr int kInFlight = 8;

template <class Entry>
__global__ void __launch_bounds__(kThreads) sift_entries(Batch batch, Sift sift) {
  const int64_t query = blockIdx.x;
  const int64_t columns = sift.pairs.b.rows.count;
  const int64_t first = int64_t{blockIdx.y} * kThreads * kInFlight + threadIdx.x;
  const Entry* line = static_cast<const Entry*>(sift.pairs.entries) + query * sift.pairs.stride;
  Entry entries[kInFlight];
#pragma unroll
  for (int i = 0; i < kInFlight; ++i) entries[i] = line[min(first + i * kThreads, columns - 1)];
  const Entry bar = sift.bar<Entry>(batch.worst(query));
#pragma unroll
  for (int i = 0; i < kInFlight; ++i) {
    const int64_t column = first + i * kThreads;
    if (column < columns && Sift::keeps(entries[i], bar))
      append(batch.chosen, query, static_cast<uint32_t>(sift.first_row + column));
  }
}

}  // namespace

void CudaQueue::sift(const Batch& batch, const Sift& sift) {
  const dim3 blocks(blocks_for(batch.queries.count, 1),
                    blocks_for(sift.pairs.b.rows.count, kThreads * kInFlight));
  launch("sift", sift.pairs.float64_entries ? sift_entries<double> : sift_entries<float>,
         {blocks, kThreads}, batch, sift);
}

}  // namespace nearmost::cuda
