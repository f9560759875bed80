// The sieve for Hopper.
#include "backends/cuda/product_wgmma.cuh"
#include "backends/cuda/sieve.cuh"

namespace nearmost::cuda {

void CudaQueue::sieve_wgmma(const SegmentView& segment, const Batch& batch, TileRange tiles) {
  constexpr double kStartSteps = 24;
  const auto layout = wgmma::layout_for(segment.rows.width, batch.queries.count);
  const unsigned query_blocks = blocks_for(batch.queries.count, wgmma::kBlockQueries);
  const unsigned shares =
      best_shares(query_blocks, tiles.count, gpu_.multiprocessors, kStartSteps / layout.steps);
  launch("sieve", wgmma::kernel_for<SieveJob>(layout),
         {{query_blocks, shares}, wgmma::kThreads, sizeof(wgmma::Shared<SieveJob>)},
         {segment, batch, tiles}, layout);
}

}  // namespace nearmost::cuda
