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
constexpr int kMostSlabs = 12;
constexpr int kSharedBytes = 227 << 10;
constexpr int kFewestStages = 4;
constexpr int kMostStages = 8;
/// A tile's terms are still read once its last stage is released, so they outnumber the stages.
constexpr unsigned kTermsRing = 2 * kMostStages;

struct Barriers {
  uint64_t filled[kMostStages];
  uint64_t emptied[kMostStages];
};

/// The slabs follow it, and then the warps' rooms.
template <class Terms>
struct alignas(128) Shared {
  Barriers barriers;
  Terms terms[kTermsRing];

  __device__ uint32_t slabs() const { return ptx::shared_address(this + 1); }
};

/// The first `stages` slabs hold rows, and the rest queries: either all of their columns, loaded
/// once, or if they are too wide for that the columns of each stage.
struct Layout {
  int steps;
  int query_tiles;
  int stages;
  bool queries_stay;
  int rooms_offset;
  int shared_bytes;

  __device__ int query_slab(int stage, int part) const {
    return stages + (queries_stay ? part : stage) * query_tiles;
  }

  /// A tile comes in this many stages, of which the first may be short.
  NEARMOST_SHARED int parts() const { return (steps + kStageSteps - 1) / kStageSteps; }
  NEARMOST_SHARED int first_steps() const { return steps - (parts() - 1) * kStageSteps; }
};

template <class Job>
Layout layout_for(const Job& job, int64_t width, int64_t queries) {
  const int head_bytes = sizeof(Shared<typename Job::Terms>);
  const int rooms_bytes = kConsumerWarps * job.room_bytes();
  const int slabs = std::min((kSharedBytes - head_bytes - rooms_bytes) / kSlabBytes, kMostSlabs);
  const int steps = steps_of(width);
  const int query_tiles = queries > kTileRows ? kBlockQueries / kTileRows : 1;
  const auto spare = static_cast<int>(slabs - divide_up(steps, kStageSteps) * query_tiles);
  const bool queries_stay = spare >= kFewestStages;
  const int rooms_offset = head_bytes + slabs * kSlabBytes;
  return {steps,
          query_tiles,
          queries_stay ? std::min(spare, kMostStages) : slabs / (1 + query_tiles),
          queries_stay,
          rooms_offset,
          rooms_offset + rooms_bytes};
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
__device__ void produce(const Operands<Terms>& operands, const Layout& layout,
                        Shared<Terms>& shared) {
  const int query_tiles = static_cast<int>(divide_up(operands.query_count, kTileRows));
  const int8_t* rows = operands.rows;
  Ring ring;
  for (int tile = 0; tile < operands.tiles; ++tile) {
    const int query_copies = layout.queries_stay && tile > 0 ? 0 : query_tiles;
    for (int part = 0, step = 0; step < layout.steps; ++part) {
      const int steps = part == 0 ? layout.first_steps() : kStageSteps;
      const int bytes = steps * kTileStepBytes;
      const uint32_t filled = ptx::shared_address(&shared.barriers.filled[ring.stage]);
      ptx::barrier_wait(ptx::shared_address(&shared.barriers.emptied[ring.stage]),
                        ring.parity ^ 1U);
      ptx::barrier_expect(filled, (1 + query_copies) * bytes + (step == 0 ? sizeof(Terms) : 0));

      ptx::bulk_copy(shared.slabs() + ring.stage * kSlabBytes, rows, bytes, filled);
      rows += bytes;
      if (step == 0) {
        ptx::bulk_copy(ptx::shared_address(&shared.terms[tile % kTermsRing]), operands.terms + tile,
                       sizeof(Terms), filled);
      }
#pragma unroll 1
      for (int i = 0; i < query_copies; ++i) {
        const int8_t* codes = tile_codes(operands.queries, i, layout.steps);
        ptx::bulk_copy(shared.slabs() + (layout.query_slab(ring.stage, part) + i) * kSlabBytes,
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
  __device__ Consumer(const Layout& layout, int warp, const Barriers& barriers, uint32_t slabs)
      : layout_(layout), barriers_(barriers), rows_(describe(slabs)) {
    const int line = warp / kGroupWarps * kWarpgroupQueries;
    queries_ = describe(slabs + line / kTileRows * kSlabBytes + code_offset(line % kTileRows, 0));
  }

  __device__ void wait() const {
    ptx::barrier_wait(ptx::shared_address(&barriers_.filled[ring_.stage]), ring_.parity);
  }

  /// Starts the products of the stage that was waited for, and returns that stage.
  template <int Steps, bool IsFirst>
  __device__ __forceinline__ int multiply(int part, int (&sums)[64]) {
    const int stage = ring_.stage;
    const uint32_t queries = queries_ + layout_.query_slab(stage, part) * (kSlabBytes / kUnitBytes);
    const uint32_t rows = rows_ + stage * (kSlabBytes / kUnitBytes);
    ptx::wgmma_fence();
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
      const int offset = step * kTileStepBytes / kUnitBytes;
      ptx::wgmma(sums, kLineStride | (queries + offset), kLineStride | (rows + offset),
                 step > 0 || !IsFirst);
    }
    ptx::wgmma_commit();
    ring_.advance(layout_.stages);
    return stage;
  }

  __device__ void release(int stage) const {
    __syncwarp();
    if (threadIdx.x % kWarp == 0)
      ptx::barrier_arrive(ptx::shared_address(&barriers_.emptied[stage]));
  }

 private:
  // An unswizzled operand is described by its address, and by the bytes from one 8 by 16 matrix to
  // the next along the columns and along the lines, all in these units.
  static constexpr int kUnitBytes = 16;
  static constexpr uint64_t kLineStride = uint64_t{kFragmentRows * kChunkBytes / kUnitBytes} << 32U;

  __device__ static uint32_t describe(uint32_t address) {
    return uint32_t{kTileChunkBytes / kUnitBytes} << 16U | (address & 0x3FFFFU) / kUnitBytes;
  }

  const Layout& layout_;
  const Barriers& barriers_;
  uint32_t rows_;
  uint32_t queries_;
  Ring ring_;
};

/// A tile's first stage has `FirstSteps` steps. It is a constant because a branch between two wgmma
/// instructions makes the compiler wait for the first.
template <int FirstSteps, class Job>
__device__ void consume(const Job& job, int tiles, const Layout& layout, int warp,
                        Shared<typename Job::Terms>& shared) {
  typename Job::template Tester<1> tester(
      job, kBlockQueries, warp * kFragmentQueries,
      reinterpret_cast<char*>(&shared) + layout.rooms_offset + warp * job.room_bytes());
  Consumer consumer(layout, warp, shared.barriers, shared.slabs());
  for (int tile = 0; tile < tiles; ++tile) {
    int sums[kTileSums];
    consumer.wait();
    int stage = consumer.multiply<FirstSteps, true>(0, sums);
#pragma unroll 1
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
  auto& shared = *reinterpret_cast<Shared<typename Job::Terms>*>(shared_memory);
  const auto operands = job.operands(kBlockQueries);
  if (operands.query_count <= 0) return;
  const int busy_warps =
      static_cast<int>(divide_up(operands.query_count, kWarpgroupQueries)) * kGroupWarps;
  // The shuffle tells the compiler that the whole warp agrees, which frees uniform registers.
  const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0);

  if (threadIdx.x < kMostStages) {
    ptx::barrier_init(ptx::shared_address(&shared.barriers.filled[threadIdx.x]), 1);
    ptx::barrier_init(ptx::shared_address(&shared.barriers.emptied[threadIdx.x]), busy_warps);
    ptx::fence_async_proxy();
  }
  __syncthreads();

  if (warp >= kConsumerWarps) {
    ptx::give_up_registers<kProducerRegisters>();
    if (threadIdx.x == kConsumerWarps * kWarp) produce(operands, layout, shared);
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
