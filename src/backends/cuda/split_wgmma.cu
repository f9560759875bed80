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
constexpr int kMostStages = 6;
/// Items of up to this many stages spend so long on their entries that the copy engine writes them.
/// They give up two stages for the room.
constexpr int kLongestShortItem = 16;
/// The spare columns move each line to other banks.
constexpr int kLineFloats = kTileRows + 16;

using Sums = float[kSquares * kSquareSums];

/// An item's terms are still read once its last stage is released, so they outnumber the stages.
template <bool IsShort>
struct alignas(128) Shared {
  static constexpr int kStages = IsShort ? kMostStages - 2 : kMostStages;

  SplitStage stages[kStages][2];
  SplitTerms terms[kStages + 1][2];
  float entries[IsShort ? kTileRows : 1][kLineFloats];
  uint64_t filled[kStages];
  uint64_t emptied[kStages];
};

/// Calls `visit(item, terms)` for each of the block's items.
template <class Room, class Visit>
__device__ __forceinline__ void for_each_item(const SplitProduct& product, Room& shared,
                                              Visit visit) {
  unsigned done = 0;
  for (unsigned number = blockIdx.x; number < product.items(); number += gridDim.x) {
    const SplitItem item = product.item(number);
    if (product.pairs.is_wanted(item.tile_row, item.tile_column))
      visit(item, shared.terms[done++ % (Room::kStages + 1)]);
  }
}

template <class Room>
__device__ void produce(const SplitProduct& product, Room& shared) {
  const int bytes = sizeof(SplitStage) / (product.splitting == Splitting::both ? 1 : 2);
  ptx::Ring ring;
  for_each_item(product, shared, [&](const SplitItem& item, const SplitTerms(&terms)[2]) {
    for (int stage = item.first_stage; stage < item.end_stage; ++stage) {
      const uint32_t filled = ptx::shared_address(&shared.filled[ring.stage]);
      const auto copy = [&](auto* to, auto* from, int size) {
        ptx::bulk_copy(ptx::shared_address(to), from, size, filled);
      };
      const bool is_first = stage == item.first_stage;
      ptx::barrier_wait(ptx::shared_address(&shared.emptied[ring.stage]), ring.parity ^ 1U);
      ptx::barrier_expect(filled, 2 * bytes + (is_first ? sizeof terms : 0));
      copy(&shared.stages[ring.stage][0], product.a.of(item.tile_row) + stage, bytes);
      copy(&shared.stages[ring.stage][1], product.b.of(item.tile_column) + stage, bytes);
      if (is_first) {
        copy(&terms[0], product.a.terms + item.tile_row, sizeof(SplitTerms));
        copy(&terms[1], product.b.terms + item.tile_column, sizeof(SplitTerms));
      }
      ring.advance(Room::kStages);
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

/// A warp's lines go to shared memory, and a lane sends each on its way.
__device__ __forceinline__ void store_lines(const SplitEnder<kSquares>& ender,
                                            float (*entries)[kLineFloats], int first_line,
                                            float* corner, int64_t stride, int rows, int columns) {
  ptx::bulk_store_wait();
  __syncwarp();
  ender.for_each_quad([&](int row, int column, const Quad<float>& quad) {
    *reinterpret_cast<Quad<float>*>(&entries[row][column]) = quad;
  });
  ptx::fence_async_proxy();
  __syncwarp();
  const int row = first_line + threadIdx.x % kWarp;
  if (row < min(first_line + kSquareSide, rows))
    ptx::bulk_store(corner + row * stride, ptx::shared_address(entries[row]),
                    columns * sizeof(float));
}

template <Splitting Kind, bool IsShort>
__device__ __forceinline__ void consume(const SplitProduct& product, Shared<IsShort>& shared,
                                        int warp) {
  constexpr int kStageUnits = sizeof shared.stages[0] / sizeof(uint4);
  const int line = warp * kSquareSide;
  const uint32_t a =
      ptx::describe(&shared.stages[0][0].high[0][warp / kGroupWarps * kGroupWarps * kSquareSide]);
  const uint32_t b = ptx::describe(&shared.stages[0][1]);
  ptx::Ring ring;
  for_each_item(product, shared, [&](const SplitItem& item, const SplitTerms(&terms)[2]) {
    Sums sums = {};
    Sums totals = {};
    for (int stage = item.first_stage; stage < item.end_stage; ++stage) {
      ptx::barrier_wait(ptx::shared_address(&shared.filled[ring.stage]), ring.parity);
      multiply_stage<Kind == Splitting::both>(a + ring.stage * kStageUnits,
                                              b + ring.stage * kStageUnits, sums);
      __syncwarp();
      if (threadIdx.x % kWarp == 0)
        ptx::barrier_arrive(ptx::shared_address(&shared.emptied[ring.stage]));
      ring.advance(shared.kStages);
      if constexpr (Kind != Splitting::rough) fold(sums, totals);
    }
    SplitEnder<kSquares> ender(product, item, terms, line, 0);
    ender.end(Kind == Splitting::rough ? sums : totals, [&](float* corner, int rows, int columns) {
      if (IsShort)
        store_lines(ender, shared.entries, line, corner, product.pairs.stride, rows, columns);
      return IsShort;
    });
  });
  ptx::bulk_store_wait();
}

template <Splitting Kind, bool IsShort>
__global__ void __launch_bounds__(kThreads, 1)
    multiply_split(const __grid_constant__ SplitProduct product) {
  extern __shared__ __align__(128) char shared_memory[];
  auto& shared = *reinterpret_cast<Shared<IsShort>*>(shared_memory);
  // The shuffle tells the compiler that the whole warp agrees, which frees uniform registers.
  const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0);
  if (threadIdx.x < shared.kStages) {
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
    if (product.a.stages <= kLongestShortItem) {
      launch("pairwise", multiply_split<kind.value, true>, {blocks, kThreads, sizeof(Shared<true>)},
             product);
    } else {
      launch("pairwise", multiply_split<kind.value, false>,
             {blocks, kThreads, sizeof(Shared<false>)}, product);
    }
  });
}

}  // namespace nearmost::cuda
