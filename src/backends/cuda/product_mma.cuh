// Int8 products for Ampere and later: mma.sync, fed by asynchronous copies.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "backends/cuda/product.cuh"
#include "backends/cuda/ptx.cuh"

namespace nearmost::cuda::mma {

// A block takes a tile of queries, and each warp two fragments of them against every row.
constexpr int kWarps = 4;
constexpr int kThreads = kWarps * kWarp;
constexpr int kStripes = kTileRows / kWarps / kFragmentQueries;
// Sized for the 99 KB that the smaller chips give a block.
constexpr int kStages = 4;
constexpr int kStageSteps = 2;
constexpr unsigned kLineBytes = 128;
constexpr int kBlocksPerMultiprocessor = 2;

struct Stage {
  alignas(128) int8_t queries[kStageSteps * kTileStepBytes];
  alignas(128) int8_t rows[kStageSteps * kTileStepBytes];
};

/// The warps' rooms follow it.
struct Shared {
  Stage stages[kStages];
};

template <class Job>
int shared_bytes(const Job& job) {
  return sizeof(Shared) + kWarps * job.room_bytes();
}

/// Walks through every stage of every tile, copying each to the next place in the ring.
class Loader {
 public:
  __device__ Loader(const int8_t* queries, const int8_t* rows, int64_t tiles, int steps)
      : queries_(queries), rows_(rows), tiles_left_(tiles), steps_(steps) {}

  __device__ void load_next(Stage* stages) {
    if (tiles_left_ > 0) {
      const int steps = min(kStageSteps, steps_ - step_);
      Stage& stage = stages[place_++ % kStages];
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
                                         int (&sums)[kStripes][kTileSums]) {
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

template <class Job>
__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor)
    multiply_tiles(const __grid_constant__ Job job, int steps) {
  extern __shared__ __align__(128) char shared_memory[];
  auto& shared = *reinterpret_cast<Shared*>(shared_memory);
  const auto operands = job.operands(blockIdx.x, kTileRows);
  if (operands.query_count <= 0) return;
  const int warp = threadIdx.x / kWarp;

  Loader loader(operands.queries, operands.rows, operands.tiles, steps);
  for (int stage = 1; stage < kStages; ++stage) loader.load_next(shared.stages);
  typename Job::template Tester<kStripes> tester(
      job, {blockIdx.x, kTileRows, warp * kStripes * kFragmentQueries},
      shared_memory + sizeof(Shared) + warp * job.room_bytes());

  unsigned place = 0;
  for (int tile = 0; tile < operands.tiles; ++tile) {
    const auto* terms = reinterpret_cast<const char*>(operands.terms + tile);
    if (threadIdx.x * kLineBytes < sizeof *operands.terms)
      ptx::prefetch(terms + threadIdx.x * kLineBytes);
    int sums[kStripes][kTileSums] = {};
    for (int first_step = 0; first_step < steps; first_step += kStageSteps) {
      __pipeline_wait_prior(kStages - 2);
      __syncthreads();  // this stage has arrived, and every warp has left the last
      loader.load_next(shared.stages);
      const Stage& stage = shared.stages[place++ % kStages];
#pragma unroll
      for (int step = 0; step < kStageSteps; ++step) {
        if (first_step + step < steps) multiply(stage, step, sums);
      }
    }
#pragma unroll
    for (int stripe = 0; stripe < kStripes; ++stripe)
      tester.test(stripe, tile, tester.prepare(stripe, operands.terms[tile]), sums[stripe]);
  }
  tester.finish();
}

}  // namespace nearmost::cuda::mma
