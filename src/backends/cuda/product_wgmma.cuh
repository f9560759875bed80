// Int8 products for Hopper: wgmma, fed by the bulk copy engine.
//
// One thread keeps a ring of stages full. Four warpgroups, with 64 queries each, take every tile
// at their own pace, so that while one tests its accumulators the others keep the tensor cores
// busy.
#pragma once

#include <algorithm>

#include "backends/cuda/product.cuh"
#include "backends/cuda/ptx.cuh"

namespace nearmost::cuda::wgmma {

constexpr int kGroupWarps = 4;
constexpr int kWarpgroupQueries = kGroupWarps * kFragmentQueries;
constexpr int kConsumerWarps = 4 * kGroupWarps;
constexpr int kBlockQueries = kConsumerWarps * kFragmentQueries;
constexpr int kThreads = (kConsumerWarps + kGroupWarps) * kWarp;
constexpr int kProducerRegisters = 32;
constexpr int kConsumerRegisters = 112;

constexpr int kStageSteps = 4;
/// A *slab* is one stage's columns of one tile of rows or queries.
constexpr int kSlabBytes = kStageSteps * kTileStepBytes;
constexpr int kSlabs = 12;
constexpr int kFewestStages = 4;
constexpr int kMostStages = 8;
/// A tile's terms are still read once its last stage is released, so they outnumber the stages.
constexpr unsigned kTermsRing = 2 * kMostStages;

struct Stages {
  alignas(128) int8_t slabs[kSlabs][kSlabBytes];
  uint64_t filled[kMostStages];
  uint64_t emptied[kMostStages];
};

template <class Job>
struct Shared {
  Stages stages;
  typename Job::Terms terms[kTermsRing];
  typename Job::Room rooms[kConsumerWarps];
};

/// The first `stages` slabs hold rows, and the rest queries: either all of their columns, loaded
/// once, or if they are too wide for that the columns of each stage.
struct Layout {
  int steps;
  int query_tiles;
  int stages;
  bool queries_stay;

  __device__ int query_slab(int stage, int part) const {
    return stages + (queries_stay ? part : stage) * query_tiles;
  }

  /// A tile comes in this many stages, of which the first may be short.
  NEARMOST_SHARED int parts() const { return (steps + kStageSteps - 1) / kStageSteps; }
  NEARMOST_SHARED int first_steps() const { return steps - (parts() - 1) * kStageSteps; }
};

inline Layout layout_for(int64_t width, int64_t queries) {
  const int steps = steps_of(width);
  const int query_tiles = queries > kTileRows ? kBlockQueries / kTileRows : 1;
  const auto spare = static_cast<int>(kSlabs - divide_up(steps, kStageSteps) * query_tiles);
  if (spare >= kFewestStages) return {steps, query_tiles, std::min(spare, kMostStages), true};
  return {steps, query_tiles, kSlabs / (1 + query_tiles), false};
}

struct Ring {
  int stage = 0;
  uint32_t parity = 0;

  __device__ void advance(int stages) {
    if (++stage < stages) return;
    stage = 0;
    parity ^= 1U;
  }
};

template <class Terms>
__device__ void produce(const Operands<Terms>& operands, const Layout& layout, Stages& shared,
                        Terms* terms) {
  const int query_tiles = static_cast<int>(divide_up(operands.query_count, kTileRows));
  const int8_t* rows = operands.rows;
  Ring ring;
  for (int tile = 0; tile < operands.tiles; ++tile) {
    const int query_copies = layout.queries_stay && tile > 0 ? 0 : query_tiles;
    for (int part = 0, step = 0; step < layout.steps; ++part) {
      const int steps = part == 0 ? layout.first_steps() : kStageSteps;
      const int bytes = steps * kTileStepBytes;
      const uint32_t filled = ptx::shared_address(&shared.filled[ring.stage]);
      ptx::barrier_wait(ptx::shared_address(&shared.emptied[ring.stage]), ring.parity ^ 1U);
      ptx::barrier_expect(filled, (1 + query_copies) * bytes + (step == 0 ? sizeof(Terms) : 0));

      ptx::bulk_copy(ptx::shared_address(shared.slabs[ring.stage]), rows, bytes, filled);
      rows += bytes;
      if (step == 0) {
        ptx::bulk_copy(ptx::shared_address(&terms[tile % kTermsRing]), operands.terms + tile,
                       sizeof(Terms), filled);
      }
#pragma unroll 1
      for (int i = 0; i < query_copies; ++i) {
        const int8_t* codes = tile_codes(operands.queries, i, layout.steps);
        ptx::bulk_copy(ptx::shared_address(shared.slabs[layout.query_slab(ring.stage, part) + i]),
                       codes + step * kTileStepBytes, bytes, filled);
      }
      step += steps;
      ring.advance(layout.stages);
    }
  }
}

/// One warp's side of the ring.
class Consumer {
 public:
  __device__ Consumer(const Layout& layout, int warp, Stages& shared)
      : layout_(layout), shared_(shared) {
    const int line = warp / kGroupWarps * kWarpgroupQueries;
    query_offset_ = line / kTileRows * kSlabBytes + code_offset(line % kTileRows, 0);
  }

  __device__ void wait() const {
    ptx::barrier_wait(ptx::shared_address(&shared_.filled[ring_.stage]), ring_.parity);
  }

  /// Starts the products of the stage that was waited for, and returns that stage.
  template <int Steps, bool IsFirst>
  __device__ __forceinline__ int multiply(int part, int (&sums)[64]) {
    const auto describe = [](const int8_t* codes) {
      return ptx::operand(ptx::shared_address(codes), kTileChunkBytes, kFragmentRows * kChunkBytes);
    };
    const int stage = ring_.stage;
    const uint64_t queries =
        describe(shared_.slabs[layout_.query_slab(stage, part)] + query_offset_);
    const uint64_t rows = describe(shared_.slabs[stage]);
    ptx::wgmma_fence();
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
      const int offset = step * kTileStepBytes / 16;  // descriptors count in 16 bytes
      ptx::wgmma(sums, queries + offset, rows + offset, step > 0 || !IsFirst);
    }
    ptx::wgmma_commit();
    ring_.advance(layout_.stages);
    return stage;
  }

  __device__ void release(int stage) const {
    __syncwarp();
    if (threadIdx.x % kWarp == 0) ptx::barrier_arrive(ptx::shared_address(&shared_.emptied[stage]));
  }

 private:
  const Layout& layout_;
  Stages& shared_;
  int query_offset_;
  Ring ring_;
};

/// A tile's first stage has `FirstSteps` steps. It is a constant because a branch between two wgmma
/// instructions makes the compiler wait for the first.
template <int FirstSteps, class Job>
__device__ void consume(const Job& job, int tiles, const Layout& layout, int warp,
                        Shared<Job>& shared) {
  typename Job::template Tester<1> tester(job, kBlockQueries, warp * kFragmentQueries,
                                          shared.rooms[warp]);
  Consumer consumer(layout, warp, shared.stages);
  for (int tile = 0; tile < tiles; ++tile) {
    int sums[kTileSums];
    consumer.wait();
    int stage = consumer.multiply<FirstSteps, true>(0, sums);
    for (int part = 1; part < layout.parts(); ++part) {
      consumer.wait();
      ptx::wgmma_wait<0>();
      consumer.release(stage);
      stage = consumer.multiply<kStageSteps, false>(part, sums);
    }
    const auto prepared = tester.prepare(0, shared.terms[tile % kTermsRing]);
    ptx::wgmma_wait<0>();
    ptx::pin(sums);
    consumer.release(stage);
    tester.test(0, tile, prepared, sums);
  }
  tester.finish();
}

template <int FirstSteps, class Job>
__global__ void __launch_bounds__(kThreads, 1)
    multiply_tiles(const __grid_constant__ Job job, const Layout layout) {
  extern __shared__ __align__(128) char shared_memory[];
  auto& shared = *reinterpret_cast<Shared<Job>*>(shared_memory);
  const auto operands = job.operands(kBlockQueries);
  if (operands.query_count <= 0) return;
  const int busy_warps =
      static_cast<int>(divide_up(operands.query_count, kWarpgroupQueries)) * kGroupWarps;
  // The shuffle tells the compiler that the whole warp agrees, which frees uniform registers.
  const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0);

  if (threadIdx.x < kMostStages) {
    ptx::barrier_init(ptx::shared_address(&shared.stages.filled[threadIdx.x]), 1);
    ptx::barrier_init(ptx::shared_address(&shared.stages.emptied[threadIdx.x]), busy_warps);
    ptx::fence_async_proxy();
  }
  __syncthreads();

  if (warp >= kConsumerWarps) {
    ptx::give_up_registers<kProducerRegisters>();
    if (threadIdx.x == kConsumerWarps * kWarp)
      produce(operands, layout, shared.stages, shared.terms);
  } else {
    ptx::take_registers<kConsumerRegisters>();
    if (warp < busy_warps) consume<FirstSteps>(job, operands.tiles, layout, warp, shared);
  }
}

template <class Job>
auto kernel_for(const Layout& layout) {
  constexpr decltype(&multiply_tiles<1, Job>) kKernels[kStageSteps] = {
      multiply_tiles<1, Job>, multiply_tiles<2, Job>, multiply_tiles<3, Job>,
      multiply_tiles<4, Job>};
  return kKernels[layout.first_steps() - 1];
}

}  // namespace nearmost::cuda::wgmma
