// The sieve for a few queries, which is bound by memory: codes go straight to registers.
#include <algorithm>

#include "backends/cuda/ptx.cuh"
#include "backends/cuda/sieve.cuh"

namespace nearmost::cuda {
namespace {

// A block takes a tile at a time, and each warp one group of its rows.
constexpr int kWarps = kTileRows / kGroupRows;
constexpr int kBlocksPerMultiprocessor = 6;
// Steps whose loads are in flight together: more cover more latency, and take more registers.
constexpr int kStepsInFlight = 4;

/// A sum may take its columns in any order, so each lane loads 8 adjacent bytes of a line where
/// the instruction would have two words 16 bytes apart. Queries and rows are read alike.
__device__ uint2 load_lane(const int8_t* tile, int step, int first_line) {
  const int lane = threadIdx.x % kWarp;
  const int8_t* codes =
      tile + step * kTileStepBytes + code_offset(first_line + lane / 4, lane % 4 * 8);
  return __ldg(reinterpret_cast<const uint2*>(codes));
}

template <int Steps>
__device__ void multiply(const int8_t* queries, const int8_t* tile, int first_step, int first_line,
                         int (&sums)[kGroupSums]) {
  uint2 rows[Steps][kGroupFragments];
#pragma unroll
  for (int step = 0; step < Steps; ++step) {
#pragma unroll
    for (int i = 0; i < kGroupFragments; ++i)
      rows[step][i] = load_lane(tile, first_step + step, first_line + i * kFragmentRows);
  }
#pragma unroll
  for (int step = 0; step < Steps; ++step) {
    const uint2 upper = load_lane(queries, first_step + step, 0);
    const uint2 lower = load_lane(queries, first_step + step, kFragmentQueries / 2);
    const uint32_t operand[4] = {upper.x, lower.x, upper.y, lower.y};
#pragma unroll
    for (int i = 0; i < kGroupFragments; ++i)
      ptx::mma(sums + i * kFragmentSums, operand, rows[step][i].x, rows[step][i].y);
  }
}

__global__ void __launch_bounds__(kWarps* kWarp, kBlocksPerMultiprocessor)
    sieve_few_queries(const SegmentView segment, const Batch batch, TileRange tiles) {
  __shared__ GroupRoom rooms[kWarps];
  const int warp = threadIdx.x / kWarp;
  const int first_line = warp * kGroupRows;
  const int steps = steps_of(segment.rows.width);
  const LaneGates gates(segment, batch, 0);
  Emitter emitter(batch.survivors, rooms[warp]);

  for (int64_t tile = tiles.first + blockIdx.x; tile < tiles.first + tiles.count;
       tile += gridDim.x) {
    const Tile terms = segment.tiles[tile];
    const int8_t* codes = tile_codes(segment.codes, tile, steps);
    int sums[kGroupSums] = {};
    int step = 0;
    for (; step + kStepsInFlight <= steps; step += kStepsInFlight) {
      multiply<kStepsInFlight>(batch.codes, codes, step, first_line, sums);
    }
    for (; step < steps; ++step) multiply<1>(batch.codes, codes, step, first_line, sums);
    emitter.test(sums, gates, gates.thresholds(terms, batch.copies_needed()),
                 tile * kTileRows + first_line);
  }
  emitter.flush();
}

}  // namespace

void CudaQueue::sieve_few(const SegmentView& segment, const Batch& batch, TileRange tiles) {
  const int64_t turns = divide_up(tiles.count, gpu_.multiprocessors * kBlocksPerMultiprocessor);
  launch("sieve", sieve_few_queries, {blocks_for(tiles.count, turns), kWarps * kWarp}, segment,
         batch, tiles);
}

}  // namespace nearmost::cuda
