// Int8 products for Hopper: wgmma, fed by the bulk copy engine.
//
// One thread keeps a ring of stages full. Four warpgroups, with 64 queries each, take every tile
// at their own pace, so that while one tests its accumulators the others keep the tensor cores
// busy. A block may take several *items* of its job in turn, and the ring runs on through them.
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

/// The slabs follow it, and then the warps' rooms.
template <class Terms>
struct alignas(128) Shared {
  uint64_t filled[kMostStages];
  uint64_t emptied[kMostStages];
  Terms terms[kTermsRing];
};

/// The first `stages` slabs hold rows, and the rest queries: either all of an item's columns,
/// loaded once, or if they are too wide for that the columns of each stage.
struct Layout {
  unsigned items;
  unsigned blocks;
  int steps;
  int parts;  ///< a tile comes in this many stages, of which the first may be short
  int query_tiles;
  int stages;
  bool queries_stay;
  int rooms_offset;
  int shared_bytes;

  NEARMOST_SHARED int first_steps() const { return steps - (parts - 1) * kStageSteps; }

  /// Queries that stay take two sets of slabs in turn, if a block has more than one item.
  __device__ int query_slab(int stage, int part, int set) const {
    return stages + (queries_stay ? set * parts + part : stage) * query_tiles;
  }
};

struct Work {
  int64_t width;
  int64_t queries;  ///< the most in an item
  unsigned items;
  /// Starting a block takes as long as several tiles. If there are fewer blocks than items, each
  /// item must have at least `fewest_tiles`.
  unsigned resident_blocks = ~0U;
  int64_t fewest_tiles = 0;
};

template <class Job>
Layout layout_for(const Job& job, const Work& work) {
  constexpr int kLongItemStages = 16;
  const int head_bytes = sizeof(Shared<typename Job::Terms>);
  const int rooms_bytes = kConsumerWarps * job.room_bytes();
  const int slabs = std::min((kSharedBytes - head_bytes - rooms_bytes) / kSlabBytes, kMostSlabs);
  const int steps = steps_of(work.width);
  const auto parts = static_cast<int>(divide_up(steps, kStageSteps));
  const int query_tiles = work.queries > kTileRows ? kBlockQueries / kTileRows : 1;
  const auto with = [&](unsigned blocks, int64_t stages, bool queries_stay) {
    const int rooms_offset = head_bytes + slabs * kSlabBytes;
    return Layout{
        work.items,   blocks,       steps,
        parts,        query_tiles,  static_cast<int>(std::min<int64_t>(stages, kMostStages)),
        queries_stay, rooms_offset, rooms_offset + rooms_bytes};
  };
  const unsigned blocks = std::min(work.items, work.resident_blocks);
  const int64_t item_stages = work.fewest_tiles * parts;
  // A set of queries is loaded again only once the item that last used it has been released.
  const int64_t with_two_sets = std::min<int64_t>(slabs - 2 * parts * query_tiles, item_stages + 1);
  const int with_one_set = slabs - parts * query_tiles;
  if (blocks < work.items && with_two_sets >= kFewestStages)
    return with(blocks, with_two_sets, true);
  if (with_one_set >= kFewestStages && (blocks == work.items || item_stages >= kLongItemStages))
    return with(work.items, with_one_set, true);
  return with(blocks, slabs / (1 + query_tiles), false);
}

struct Ring : ptx::Ring {
  unsigned tiles = 0;
  int set = 0;
};

template <class Terms>
__device__ void produce(const Operands<Terms>& operands, const Layout& layout,
                        Shared<Terms>& shared, Ring& ring) {
  const int query_tiles = static_cast<int>(divide_up(operands.query_count, kTileRows));
  const uint32_t slabs = ptx::shared_address(&shared + 1);
  const int8_t* rows = operands.rows;
  for (int tile = 0; tile < operands.tiles; ++tile, ++ring.tiles) {
    const int query_copies = layout.queries_stay && tile > 0 ? 0 : query_tiles;
    for (int part = 0, step = 0; part < layout.parts; ++part) {
      const int steps = part == 0 ? layout.first_steps() : kStageSteps;
      const int bytes = steps * kTileStepBytes;
      const uint32_t filled = ptx::shared_address(&shared.filled[ring.stage]);
      ptx::barrier_wait(ptx::shared_address(&shared.emptied[ring.stage]), ring.parity ^ 1U);
      ptx::barrier_expect(filled, (1 + query_copies) * bytes + (part == 0 ? sizeof(Terms) : 0));

      ptx::bulk_copy(slabs + ring.stage * kSlabBytes, rows, bytes, filled);
      rows += bytes;
      if (part == 0) {
        ptx::bulk_copy(ptx::shared_address(&shared.terms[ring.tiles % kTermsRing]),
                       operands.terms + tile, sizeof(Terms), filled);
      }
#pragma unroll 1
      for (int i = 0; i < query_copies; ++i) {
        ptx::bulk_copy(slabs + (layout.query_slab(ring.stage, part, ring.set) + i) * kSlabBytes,
                       tile_codes(operands.queries, i, layout.steps) + step * kTileStepBytes, bytes,
                       filled);
      }
      step += steps;
      ring.advance(layout.stages);
    }
  }
}

/// One warp's side of the ring. A tile's first stage has `FirstSteps` steps. That is a constant
/// because a branch between two wgmma instructions makes the compiler wait for the first. A *short*
/// tile has no other stage and its queries stay, which saves much of the little else that it does.
template <int FirstSteps, bool IsShort, class Job>
class Consumer {
 public:
  using Terms = typename Job::Terms;

  __device__ Consumer(const Layout& layout, int warp, Shared<Terms>& shared, Ring& ring)
      : layout_(layout),
        shared_(shared),
        ring_(ring),
        warp_(warp),
        rows_(ptx::describe(&shared + 1)) {
    const int line = warp / kGroupWarps * kWarpgroupQueries;
    queries_ =
        rows_ + (line / kTileRows * kSlabBytes + code_offset(line % kTileRows, 0)) / kChunkBytes;
  }

  __device__ void consume(const Job& job, unsigned item, int tiles) {
    typename Job::template Tester<1> tester(
        job, {item, kBlockQueries, warp_ * kFragmentQueries},
        reinterpret_cast<char*>(&shared_) + layout_.rooms_offset + warp_ * job.room_bytes());
    const uint32_t staying = queries_at(0, 0);
    for (int tile = 0; tile < tiles; ++tile, ++ring_.tiles) {
      int sums[kTileSums];
      wait();
      int stage = multiply<FirstSteps, true>(IsShort ? staying : queries_at(ring_.stage, 0), sums);
#pragma unroll 1
      for (int part = 1; !IsShort && part < layout_.parts; ++part) {
        wait();
        ptx::wgmma_wait<0>();
        release(stage);
        stage = multiply<kStageSteps, false>(queries_at(ring_.stage, part), sums);
      }
      const auto prepared = tester.prepare(0, shared_.terms[ring_.tiles % kTermsRing]);
      ptx::wgmma_wait<0>();
      ptx::pin(sums);
      release(stage);
      tester.test(0, tile, prepared, sums);
    }
    tester.finish();
  }

  /// For an item that has no queries for this warp.
  __device__ void pass(int tiles) {
    ring_.tiles += tiles;
    for (int left = tiles * layout_.parts; left > 0; --left) {
      wait();
      release(ring_.stage);
      ring_.advance(layout_.stages);
    }
  }

 private:
  __device__ uint32_t queries_at(int stage, int part) const {
    return queries_ + layout_.query_slab(stage, part, ring_.set) * (kSlabBytes / kChunkBytes);
  }

  __device__ void wait() const {
    ptx::barrier_wait(ptx::shared_address(&shared_.filled[ring_.stage]), ring_.parity);
  }

  /// Starts the products of the stage that was waited for, and returns that stage.
  template <int Steps, bool IsFirst>
  __device__ __forceinline__ int multiply(uint32_t queries, int (&sums)[kTileSums]) {
    const int stage = ring_.stage;
    const uint32_t rows = rows_ + stage * (kSlabBytes / kChunkBytes);
    ptx::wgmma_fence();
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
      const int offset = step * kTileStepBytes / kChunkBytes;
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

  const Layout& layout_;
  Shared<Terms>& shared_;
  Ring& ring_;
  int warp_;
  uint32_t rows_;
  uint32_t queries_;
};

/// Calls `visit(item, operands)` for each of the block's items that has queries.
template <class Job, class Visit>
__device__ __forceinline__ void for_each_item(const Job& job, const Layout& layout, Ring& ring,
                                              Visit visit) {
  for (unsigned item = blockIdx.x; item < layout.items; item += layout.blocks) {
    const auto operands = job.operands(item, kBlockQueries);
    if (operands.query_count <= 0) continue;
    visit(item, operands);
    ring.set ^= 1;
  }
}

template <int FirstSteps, bool IsShort, class Job>
__global__ void __launch_bounds__(kThreads, 1)
    multiply_tiles(const __grid_constant__ Job job, const __grid_constant__ Layout layout) {
  extern __shared__ __align__(128) char shared_memory[];
  auto& shared = *reinterpret_cast<Shared<typename Job::Terms>*>(shared_memory);
  // The shuffle tells the compiler that the whole warp agrees, which frees uniform registers.
  const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0);
  if (threadIdx.x < kMostStages) {
    ptx::barrier_init(ptx::shared_address(&shared.filled[threadIdx.x]), 1);
    ptx::barrier_init(ptx::shared_address(&shared.emptied[threadIdx.x]), kConsumerWarps);
    ptx::fence_async_proxy();
  }
  __syncthreads();

  Ring ring;
  if (warp >= kConsumerWarps) {
    ptx::give_up_registers<kProducerRegisters>();
    if (threadIdx.x != kConsumerWarps * kWarp) return;
    for_each_item(job, layout, ring, [&](unsigned /*item*/, const auto& operands) {
      produce(operands, layout, shared, ring);
    });
  } else {
    ptx::take_registers<kConsumerRegisters>();
    Consumer<FirstSteps, IsShort, Job> consumer(layout, warp, shared, ring);
    for_each_item(job, layout, ring, [&](unsigned item, const auto& operands) {
      // What was read from memory is the same for the whole warp too.
      const int tiles = __shfl_sync(kAllLanes, operands.tiles, 0);
      const bool is_busy =
          __any_sync(kAllLanes, warp / kGroupWarps * kWarpgroupQueries < operands.query_count);
      is_busy ? consumer.consume(job, item, tiles) : consumer.pass(tiles);
    });
  }
}

template <class Job>
auto kernel_for(const Layout& layout) {
  constexpr decltype(&multiply_tiles<1, false, Job>) kKernels[kStageSteps] = {
      multiply_tiles<1, false, Job>, multiply_tiles<2, false, Job>, multiply_tiles<3, false, Job>,
      multiply_tiles<4, false, Job>};
  const bool is_short = layout.steps == kStageSteps && layout.queries_stay;
  return is_short ? multiply_tiles<kStageSteps, true, Job> : kKernels[layout.first_steps() - 1];
}

}  // namespace nearmost::cuda::wgmma
