// sieve: chooses among the three kernels, and how to spread them over the chip.
#include "backends/cuda/sieve.cuh"

#include <algorithm>

namespace nearmost::cuda {

unsigned best_shares(int64_t query_blocks, int64_t tiles, int64_t resident_blocks,
                     double start_cost) {
  int64_t best = 1;
  double least_time = kInfinity;
  for (int64_t shares = 1; shares <= std::min(tiles, resident_blocks); ++shares) {
    const auto waves = static_cast<double>(divide_up(query_blocks * shares, resident_blocks));
    const double time = waves * (static_cast<double>(divide_up(tiles, shares)) + start_cost);
    if (time < least_time) {
      least_time = time;
      best = shares;
    }
  }
  return static_cast<unsigned>(best);
}

void CudaQueue::sieve(const SegmentView& segment, const Batch& batch, TileRange tiles) {
  if (batch.queries.count <= kFragmentQueries) return sieve_few(segment, batch, tiles);
#ifdef NEARMOST_WGMMA
  if (gpu_.use_wgmma) return sieve_wgmma(segment, batch, tiles);
#endif
  sieve_mma(segment, batch, tiles);
}

}  // namespace nearmost::cuda
