// The sieve for Ampere and later.
#include "backends/cuda/product_mma.cuh"
#include "backends/cuda/sieve.cuh"

namespace nearmost::cuda {

void CudaQueue::sieve_mma(const SegmentView& segment, const Batch& batch, TileRange tiles) {
  constexpr double kStartSteps = 12;
  const int steps = steps_of(segment.rows.width);
  const unsigned query_blocks = blocks_for(batch.queries.count, kTileRows);
  const unsigned shares =
      best_shares(query_blocks, tiles.count, gpu_.multiprocessors * mma::kBlocksPerMultiprocessor,
                  kStartSteps / steps);
  const SieveJob job{segment, batch, tiles};
  launch("sieve", mma::multiply_tiles<SieveJob>,
         {{query_blocks, shares}, mma::kThreads, mma::shared_bytes(job)}, job, steps);
}

}  // namespace nearmost::cuda
