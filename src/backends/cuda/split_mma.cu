// Products of split rows for Ampere and later. A block takes an item.
#include <cuda_pipeline_primitives.h>

#include "backends/cuda/split_product.cuh"

namespace nearmost::cuda {
namespace {

// Eight warps, two down and four across, each with 64 by 32 pairs.
constexpr int kThreads = 8 * kWarp;
constexpr int kWarpsAcross = 4;
constexpr int kDown = 4;    // squares
constexpr int kAcross = 2;  // squares
constexpr int kSteps = 2;   // of 16 columns, in a stage
constexpr int kStages = 3;  // as many as fit the smaller chips' shared memory

using Sums = float[kDown * kAcross * kSquareSums];
using Part = uint4[kStageChunks][kTileRows];

struct Stage {
  SplitStage a;
  SplitStage b;
};

__device__ int first_line() { return threadIdx.x / kWarp / kWarpsAcross * kDown * kSquareSide; }
__device__ int first_column() { return threadIdx.x / kWarp % kWarpsAcross * kAcross * kSquareSide; }

template <bool HasLow>
__device__ void start_copy(SplitStage& to, const SplitStage& from) {
#pragma unroll
  for (int i = 0; i < (HasLow ? 2 : 1) * kStageChunks * kTileRows; i += kThreads) {
    __pipeline_memcpy_async(reinterpret_cast<uint4*>(&to) + i + threadIdx.x,
                            reinterpret_cast<const uint4*>(&from) + i + threadIdx.x, sizeof(uint4));
  }
}

/// A warp's operands for one step, of the high parts or the low.
struct Operands {
  uint32_t a[kDown][4];
  uint32_t b[kAcross][4];

  __device__ __forceinline__ void load(const Part& down, const Part& across, int step) {
    const int lane = threadIdx.x % kWarp;
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
      const int line = first_line() + i * kSquareSide + lane % 16;
      ptx::load_matrices(a[i], ptx::shared_address(&down[2 * step + lane / 16][line]));
    }
#pragma unroll
    for (int j = 0; j < kAcross; ++j) {
      const int line = first_column() + j * kSquareSide + lane / 16 * 8 + lane % 8;
      ptx::load_matrices(b[j], ptx::shared_address(&across[2 * step + lane / 8 % 2][line]));
    }
  }
};

__device__ __forceinline__ void multiply(const Operands& left, const Operands& right, Sums& sums) {
#pragma unroll
  for (int i = 0; i < kDown; ++i) {
#pragma unroll
    for (int j = 0; j < 2 * kAcross; ++j) {
      ptx::mma_half(sums + (i * 2 * kAcross + j) * (kSquareSums / 2), left.a[i],
                    right.b[j / 2][j % 2 * 2], right.b[j / 2][j % 2 * 2 + 1]);
    }
  }
}

template <bool HasLow>
__device__ __forceinline__ void multiply_stage(const Stage& stage, Sums& sums) {
  Operands high[kSteps];
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    high[step].load(stage.a.high, stage.b.high, step);
    if constexpr (HasLow) {
      Operands low;
      low.load(stage.a.low, stage.b.low, step);
      multiply(high[step], low, sums);
      multiply(low, high[step], sums);
    }
  }
#pragma unroll
  for (const Operands& operands : high) multiply(operands, operands, sums);
}

template <Splitting Kind>
__global__ void __launch_bounds__(kThreads, Kind == Splitting::rough ? 2 : 1)
    multiply_split(const __grid_constant__ SplitProduct product) {
  constexpr bool kHasLow = Kind == Splitting::both;
  extern __shared__ Stage stages[];
  const SplitItem item = product.item(blockIdx.x);
  if (!product.pairs.is_wanted(item.tile_row, item.tile_column)) return;
  const auto copy = [&](int stage) {
    if (stage < item.end_stage) {
      start_copy<kHasLow>(stages[stage % kStages].a, product.a.of(item.tile_row)[stage]);
      start_copy<kHasLow>(stages[stage % kStages].b, product.b.of(item.tile_column)[stage]);
    }
    __pipeline_commit();
  };
  for (int ahead = 0; ahead < kStages - 1; ++ahead) copy(item.first_stage + ahead);

  Sums sums = {};
  Sums totals = {};
  for (int stage = item.first_stage; stage < item.end_stage; ++stage) {
    __pipeline_wait_prior(kStages - 2);
    __syncthreads();  // this stage has arrived, and every warp has left the last
    copy(stage + kStages - 1);
    multiply_stage<kHasLow>(stages[stage % kStages], sums);
    if constexpr (Kind != Splitting::rough) fold(sums, totals);
  }
  __syncthreads();  // the terms take the stages' place
  auto& terms = *reinterpret_cast<SplitTerms(*)[2]>(stages);
  constexpr int kTermChunks = sizeof(SplitTerms) / sizeof(uint4);
  static_assert(2 * kTermChunks == kThreads);
  const SplitTerms* from = threadIdx.x < kTermChunks ? product.a.terms + item.tile_row
                                                     : product.b.terms + item.tile_column;
  reinterpret_cast<uint4*>(terms)[threadIdx.x] =
      reinterpret_cast<const uint4*>(from)[threadIdx.x % kTermChunks];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kDown; ++i) {
    SplitEnder<kAcross>(product, item, terms, first_line() + i * kSquareSide, first_column())
        .end((Kind == Splitting::rough ? sums : totals) + i * kAcross * kSquareSums,
             [](auto...) { return false; });
  }
}

}  // namespace

void CudaQueue::multiply_split_mma(const SplitProduct& product) {
  with_one_of_three(product.splitting, [&](auto kind) {
    launch("pairwise", multiply_split<kind.value>,
           {product.items(), kThreads, kStages * sizeof(Stage)}, product);
  });
}

}  // namespace nearmost::cuda
