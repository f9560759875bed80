// The sieve for Ampere and later: mma.sync, fed by asynchronous copies.
#include <cuda_pipeline_primitives.h>

#include "backends/cuda/ptx.cuh"
#include "backends/cuda/sieve.cuh"

namespace nearmost::cuda {
namespace {

// A block takes a tile of queries, and each warp two fragments of them against every row.
constexpr int kWarps = 4;
constexpr int kThreads = kWarps * kWarp;
constexpr int kStripes = kTileRows / kWarps / kFragmentQueries;
constexpr int kStripeSums = kTileRows / kFragmentRows * kFragmentSums;
// Sized for the 99 KB that the smaller chips give a block.
constexpr int kStages = 4;
constexpr int kStageSteps = 2;
constexpr int kBlocksPerMultiprocessor = 2;

struct Stage {
  alignas(128) int8_t queries[kStageSteps * kTileStepBytes];
  alignas(128) int8_t rows[kStageSteps * kTileStepBytes];
};

struct Shared {
  Stage stages[kStages];
  GroupRoom rooms[kWarps];
};

/// Walks through every stage of every tile, copying each to the next place in the ring.
class Loader {
 public:
  __device__ Loader(const int8_t* queries, const int8_t* rows, int64_t tiles, int steps)
      : queries_(queries), rows_(rows), tiles_left_(tiles), steps_(steps) {}

  __device__ void load_next(Shared& shared) {
    if (tiles_left_ > 0) {
      const int steps = min(kStageSteps, steps_ - step_);
      Stage& stage = shared.stages[place_++ % kStages];
      copy(stage.queries, queries_ + step_ * kTileStepBytes, steps);
      copy(stage.rows, rows_, steps);
      rows_ += steps * kTileStepBytes;
      step_ += steps;
      if (step_ == steps_) {
        step_ = 0;
        --tiles_left_;
      }
    }
    __pipeline_commit();
  }

 private:
  __device__ static void copy(int8_t* to, const int8_t* from, int steps) {
#pragma unroll
    for (int start = 0; start < kStageSteps * kTileStepBytes; start += kThreads * kChunkBytes) {
      const int offset = start + threadIdx.x * kChunkBytes;
      if (start < steps * kTileStepBytes)
        __pipeline_memcpy_async(to + offset, from + offset, kChunkBytes);
    }
  }

  const int8_t* queries_;
  const int8_t* rows_;
  int64_t tiles_left_;
  int steps_;
  int step_ = 0;
  unsigned place_ = 0;
};

__device__ __forceinline__ void multiply(const Stage& stage, int step,
                                         int (&sums)[kStripes][kStripeSums]) {
  const int lane = threadIdx.x % kWarp;
  const int first_query = threadIdx.x / kWarp * kStripes * kFragmentQueries;
  const int column = step * kStepBytes;
  uint32_t queries[kStripes][4];
#pragma unroll
  for (int stripe = 0; stripe < kStripes; ++stripe) {
    const int line = first_query + stripe * kFragmentQueries + lane % 16;
    ptx::load_matrices(
        queries[stripe],
        ptx::shared_address(stage.queries + code_offset(line, column + lane / 16 * kChunkBytes)));
  }
  const uint32_t first_rows = ptx::shared_address(
      stage.rows + code_offset(lane / 16 * 8 + lane % 8, column + lane / 8 % 2 * kChunkBytes));
#pragma unroll
  for (int fragment = 0; fragment < kTileRows / kFragmentRows; fragment += 2) {
    uint32_t rows[4];
    ptx::load_matrices(rows, first_rows + fragment * kFragmentRows * kChunkBytes);
#pragma unroll
    for (int stripe = 0; stripe < kStripes; ++stripe) {
      ptx::mma(sums[stripe] + fragment * kFragmentSums, queries[stripe], rows[0], rows[1]);
      ptx::mma(sums[stripe] + (fragment + 1) * kFragmentSums, queries[stripe], rows[2], rows[3]);
    }
  }
}

__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor)
    sieve_with_mma(const SegmentView segment, const Batch batch, TileRange all_tiles) {
  extern __shared__ Shared shared_memory[];
  Shared& shared = shared_memory[0];
  const TileRange tiles = share_of(all_tiles);
  const int steps = steps_of(segment.rows.width);
  const int warp = threadIdx.x / kWarp;

  Loader loader(tile_codes(batch.codes, blockIdx.x, steps),
                tile_codes(segment.codes, tiles.first, steps), tiles.count, steps);
  for (int stage = 1; stage < kStages; ++stage) loader.load_next(shared);

  LaneGates gates[kStripes];
#pragma unroll
  for (int stripe = 0; stripe < kStripes; ++stripe) {
    gates[stripe] = {
        segment, batch,
        static_cast<int>(blockIdx.x) * kTileRows + (warp * kStripes + stripe) * kFragmentQueries};
  }
  Emitter emitter(batch.survivors, shared.rooms[warp]);

  unsigned place = 0;
  for (int64_t tile = tiles.first; tile < tiles.first + tiles.count; ++tile) {
    const Tile terms = segment.tiles[tile];
    int sums[kStripes][kStripeSums] = {};
    for (int first_step = 0; first_step < steps; first_step += kStageSteps) {
      __pipeline_wait_prior(kStages - 2);
      __syncthreads();  // this stage has arrived, and every warp has left the last
      loader.load_next(shared);
      const Stage& stage = shared.stages[place++ % kStages];
#pragma unroll
      for (int step = 0; step < kStageSteps; ++step) {
        if (first_step + step < steps) multiply(stage, step, sums);
      }
    }
#pragma unroll
    for (int stripe = 0; stripe < kStripes; ++stripe) {
      emitter.test(sums[stripe], gates[stripe], gates[stripe].thresholds(terms, batch.needed()),
                   tile * kTileRows);
    }
  }
  emitter.flush();
}

}  // namespace

void CudaQueue::sieve_mma(const SegmentView& segment, const Batch& batch, TileRange tiles) {
  constexpr double kStartSteps = 12;
  const unsigned query_blocks = blocks_for(batch.queries.count, kTileRows);
  const unsigned shares =
      best_shares(query_blocks, tiles.count, gpu_.multiprocessors * kBlocksPerMultiprocessor,
                  kStartSteps / steps_of(segment.rows.width));
  launch("sieve", sieve_with_mma, {{query_blocks, shares}, kThreads, sizeof(Shared)}, segment,
         batch, tiles);
}

}  // namespace nearmost::cuda
