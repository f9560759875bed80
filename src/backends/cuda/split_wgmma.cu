// Products of split rows for Hopper.
//
// One thread keeps a ring of stages full, through all of the block's items. Two warpgroups take
// half of each tile's rows, so that while one folds or ends its sums the other multiplies.
#include <algorithm>

#include "backends/cuda/split_product.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kConsumerWarps = kTileRows / kSquareSide;
constexpr int kGroupWarps = 4;
constexpr int kThreads = (kConsumerWarps + kGroupWarps) * kWarp;
constexpr int kProducerRegisters = 40;
constexpr int kConsumerRegisters = 232;
constexpr int kSquares = kTileRows / kSquareSide;
constexpr int kStages = 6;
/// An item's terms are still read once its last stage is released, so they outnumber the stages.
constexpr unsigned kTermsRing = 8;

using Sums = float[kSquares * kSquareSums];

struct alignas(128) Shared {
  SplitStage stages[kStages][2];
  SplitTerms terms[kTermsRing][2];
  uint64_t filled[kStages];
  uint64_t emptied[kStages];
};

/// Calls `visit(item, terms)` for each of the block's items.
template <class Visit>
__device__ __forceinline__ void for_each_item(const SplitProduct& product, Shared& shared,
                                              Visit visit) {
  unsigned done = 0;
  for (unsigned number = blockIdx.x; number < product.items(); number += gridDim.x) {
    const SplitItem item = product.item(number);
    if (product.pairs.is_wanted(item.tile_row, item.tile_column))
      visit(item, shared.terms[done++ % kTermsRing]);
  }
}

__device__ void produce(const SplitProduct& product, Shared& shared) {
  const int bytes = sizeof(SplitStage) / (product.splitting == Splitting::both ? 1 : 2);
  ptx::Ring ring;
  for_each_item(product, shared, [&](const SplitItem& item, const SplitTerms(&terms)[2]) {
    for (int stage = item.first_stage; stage < item.end_stage; ++stage, ring.advance(kStages)) {
      const uint32_t filled = ptx::shared_address(&shared.filled[ring.stage]);
      ptx::barrier_wait(ptx::shared_address(&shared.emptied[ring.stage]), ring.parity ^ 1U);
      const bool is_first = stage == item.first_stage;
      ptx::barrier_expect(filled, 2 * bytes + (is_first ? sizeof terms : 0));
      if (is_first) {
        ptx::bulk_copy(ptx::shared_address(&terms[0]), product.a.terms + item.tile_row,
                       sizeof(SplitTerms), filled);
        ptx::bulk_copy(ptx::shared_address(&terms[1]), product.b.terms + item.tile_column,
                       sizeof(SplitTerms), filled);
      }
      ptx::bulk_copy(ptx::shared_address(&shared.stages[ring.stage][0]),
                     product.a.of(item.tile_row) + stage, bytes, filled);
      ptx::bulk_copy(ptx::shared_address(&shared.stages[ring.stage][1]),
                     product.b.of(item.tile_column) + stage, bytes, filled);
    }
  });
}

/// `a` and `b` describe a stage's first chunks.
template <bool HasLow>
__device__ __forceinline__ void multiply_stage(uint32_t a, uint32_t b, Sums& sums) {
  constexpr int kStep = 2 * kTileRows;  // from one step's chunks to the next's, in their units
  constexpr int kLow = kStageChunks * kTileRows;
  ptx::wgmma_fence();
#pragma unroll
  for (int step = 0; HasLow && step < kLow; step += kStep) {
    ptx::wgmma(sums, a + step, b + kLow + step);
    ptx::wgmma(sums, a + kLow + step, b + step);
  }
#pragma unroll
  for (int step = 0; step < kLow; step += kStep) ptx::wgmma(sums, a + step, b + step);
  ptx::wgmma_commit();
  ptx::wgmma_wait<0>();
  ptx::pin(sums);
}

template <Splitting Kind>
__device__ __forceinline__ void consume(const SplitProduct& product, Shared& shared, int warp) {
  constexpr int kStageUnits = sizeof(Shared::stages[0]) / sizeof(uint4);
  const int line = warp * kSquareSide;
  const uint32_t a =
      ptx::describe(&shared.stages[0][0].high[0][warp / kGroupWarps * kGroupWarps * kSquareSide]);
  const uint32_t b = ptx::describe(&shared.stages[0][1]);
  ptx::Ring ring;
  for_each_item(product, shared, [&](const SplitItem& item, const SplitTerms(&terms)[2]) {
    Sums sums = {};
    Sums totals = {};
    for (int stage = item.first_stage; stage < item.end_stage; ++stage, ring.advance(kStages)) {
      ptx::barrier_wait(ptx::shared_address(&shared.filled[ring.stage]), ring.parity);
      multiply_stage<Kind == Splitting::both>(a + ring.stage * kStageUnits,
                                              b + ring.stage * kStageUnits, sums);
      __syncwarp();
      if (threadIdx.x % kWarp == 0)
        ptx::barrier_arrive(ptx::shared_address(&shared.emptied[ring.stage]));
      if constexpr (Kind != Splitting::rough) fold(sums, totals);
    }
    SplitEnder<kSquares>(product, item, terms, line, 0)
        .end(Kind == Splitting::rough ? sums : totals);
  });
}

template <Splitting Kind>
__global__ void __launch_bounds__(kThreads, 1)
    multiply_split(const __grid_constant__ SplitProduct product) {
  extern __shared__ Shared shared_memory[];
  Shared& shared = shared_memory[0];
  // The shuffle tells the compiler that the whole warp agrees, which frees uniform registers.
  const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0);
  if (threadIdx.x < kStages) {
    ptx::barrier_init(ptx::shared_address(&shared.filled[threadIdx.x]), 1);
    ptx::barrier_init(ptx::shared_address(&shared.emptied[threadIdx.x]), kConsumerWarps);
    ptx::fence_async_proxy();
  }
  __syncthreads();
  if (warp >= kConsumerWarps) {
    ptx::give_up_registers<kProducerRegisters>();
    if (threadIdx.x == kConsumerWarps * kWarp) produce(product, shared);
  } else {
    ptx::take_registers<kConsumerRegisters>();
    consume<Kind>(product, shared, warp);
  }
}

}  // namespace

void CudaQueue::multiply_split_wgmma(const SplitProduct& product) {
  const unsigned blocks = std::min<unsigned>(product.items(), gpu_.multiprocessors);
  with_one_of_three(product.splitting, [&](auto kind) {
    launch("pairwise", multiply_split<kind.value>, {blocks, kThreads, sizeof(Shared)}, product);
  });
}

}  // namespace nearmost::cuda
