// What the three sieve kernels share: the test on their accumulators, and how they split the rows.
#pragma once

#include "backends/cuda/product.cuh"

namespace nearmost::cuda {

/// A *group* is one lane's products for one query in this many fragments. One maximum tests them.
inline constexpr int kGroupFragments = 4;
inline constexpr int kGroupRows = kGroupFragments * kFragmentRows;
inline constexpr int kGroupSums = kGroupFragments * kFragmentSums;

/// The tiles that block `blockIdx.y` takes.
__device__ inline TileRange share_of(TileRange tiles) {
  const auto count = static_cast<uint64_t>(tiles.count);
  const auto begin = static_cast<int64_t>(count * blockIdx.y / gridDim.y);
  const auto end = static_cast<int64_t>(count * (blockIdx.y + 1) / gridDim.y);
  return {tiles.first + begin, end - begin};
}

/// Into how many shares to split the tiles, so that the last wave of blocks ends soonest.
/// Starting a block costs as much as `start_cost` tiles.
unsigned best_shares(int64_t query_blocks, int64_t tiles, int64_t resident_blocks,
                     double start_cost);

struct Thresholds {
  int least[2];
};

/// The gates of a lane's two queries.
class LaneGates {
 public:
  LaneGates() = default;

  __device__ LaneGates(const SegmentView& segment, const Batch& batch, int first_query)
      : query_(first_query + threadIdx.x % kWarp / 4) {
    gates_[0] = batch.gate(segment.frame, query(0));
    gates_[1] = batch.gate(segment.frame, query(1));
  }

  __device__ int query(int half) const { return query_ + half * kFragmentQueries / 2; }

  /// The conversion saturates, and no product reaches the largest int.
  __device__ Thresholds thresholds(Tile tile, int64_t needed) const {
    if (is_redundant(tile, needed)) return {{INT32_MAX, INT32_MAX}};
    return {{__float2int_rz(least_product(gates_[0], tile)),
             __float2int_rz(least_product(gates_[1], tile))}};
  }

 private:
  int query_;
  Gate gates_[2];
};

/// One warp's waiting room in shared memory, for groups whose maximum passed.
struct GroupRoom {
  int2 products[kGroupFragments][kWarp];
  int least[kWarp];
  int query[kWarp];
  uint32_t first_slot[kWarp];
};

/// Tests a warp's accumulators and appends the survivors to their lists.
///
/// Taking a place in a list is a round trip to memory, during which the tensor cores would idle.
/// So passing groups only wait in shared memory, and a full room is emptied one group to a lane.
class Emitter {
 public:
  __device__ Emitter(const Lists<Survivor>& lists, GroupRoom& room) : lists_(lists), room_(room) {}

  /// `sums` are consecutive fragments, for the rows from `first_slot` on.
  template <int Sums>
  __device__ __forceinline__ void test(const int (&sums)[Sums], const LaneGates& gates,
                                       Thresholds thresholds, uint32_t first_slot) {
    constexpr int kGroups = Sums / kGroupSums;
    int most[2][kGroups];
    bool passes[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      int overall = INT32_MIN;
#pragma unroll
      for (int group = 0; group < kGroups; ++group) {
        most[half][group] = group_max(sums + group * kGroupSums + 2 * half);
        overall = max(overall, most[half][group]);
      }
      passes[half] = __any_sync(kAllLanes, overall >= thresholds.least[half]);
    }
    if (!passes[0] && !passes[1]) return;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (!passes[half]) continue;
#pragma unroll
      for (int group = 0; group < kGroups; ++group) {
        admit(most[half][group] >= thresholds.least[half], sums + group * kGroupSums + 2 * half,
              thresholds.least[half], gates.query(half), first_slot + group * kGroupRows);
      }
    }
  }

  __device__ __forceinline__ void flush() {
    __syncwarp();
    if (const int lane = threadIdx.x % kWarp; lane < waiting_) append_group(lane);
    __syncwarp();
    waiting_ = 0;
  }

 private:
  __device__ __forceinline__ static int group_max(const int* sums) {
    int most = max(sums[0], sums[1]);
#pragma unroll
    for (int i = kFragmentSums; i < kGroupSums; i += kFragmentSums)
      most = max(max(most, sums[i]), sums[i + 1]);
    return most;
  }

  __device__ __forceinline__ void admit(bool passes, const int* sums, int least, int query,
                                        uint32_t first_slot) {
    const unsigned lanes = __ballot_sync(kAllLanes, passes);
    if (lanes == 0) return;
    if (waiting_ + __popc(lanes) > kWarp) flush();
    if (passes) {
      const unsigned lane = threadIdx.x % kWarp;
      const int place = waiting_ + __popc(lanes & ((1U << lane) - 1));
#pragma unroll
      for (int i = 0; i < kGroupFragments; ++i) {
        room_.products[i][place] = {sums[i * kFragmentSums], sums[i * kFragmentSums + 1]};
      }
      room_.least[place] = least;
      room_.query[place] = query;
      room_.first_slot[place] = first_slot + lane % 4 * 2;
    }
    waiting_ += __popc(lanes);
  }

  __device__ __forceinline__ void append_group(int place) {
    const int least = room_.least[place];
    unsigned passing = 0;
#pragma unroll
    for (int i = 0; i < kGroupFragments; ++i) {
      const int2 pair = room_.products[i][place];
      passing |= (pair.x >= least ? 1U : 0U) << (2 * i) | (pair.y >= least ? 2U : 0U) << (2 * i);
    }
    const int query = room_.query[place];
    uint32_t position = atomicAdd(&lists_.counts[query], __popc(passing));
#pragma unroll 1
    for (; passing != 0 && position < lists_.capacity; passing &= passing - 1, ++position) {
      const unsigned i = __ffs(passing) - 1;
      const int2 pair = room_.products[i / 2][place];
      lists_.of(query)[position] = {i % 2 == 0 ? pair.x : pair.y,
                                    room_.first_slot[place] + i / 2 * kFragmentRows + i % 2};
    }
  }

  const Lists<Survivor>& lists_;
  GroupRoom& room_;
  int waiting_ = 0;
};

/// Items take different queries, and blocks along y share the tiles.
struct SieveJob {
  SegmentView segment;
  Batch batch;
  TileRange tiles;

  using Terms = Tile;

  NEARMOST_SHARED int room_bytes() const { return sizeof(GroupRoom); }

  __device__ Operands<Terms> operands(unsigned item, int block_queries) const {
    const TileRange share = share_of(tiles);
    const int steps = steps_of(segment.rows.width);
    const int first = item * block_queries;
    return {tile_codes(batch.codes, first / kTileRows, steps),
            min(block_queries, static_cast<int>(batch.queries.count) - first),
            tile_codes(segment.codes, share.first, steps), static_cast<int>(share.count),
            segment.tiles + share.first};
  }

  template <int Stripes>
  class Tester {
   public:
    __device__ Tester(const SieveJob& job, Seat seat, char* room)
        : batch_(job.batch),
          emitter_(job.batch.survivors, *reinterpret_cast<GroupRoom*>(room)),
          first_tile_(static_cast<uint32_t>(share_of(job.tiles).first)) {
#pragma unroll
      for (int stripe = 0; stripe < Stripes; ++stripe) {
        gates_[stripe] = {job.segment, job.batch,
                          static_cast<int>(seat.item) * seat.block_queries + seat.first +
                              stripe * kFragmentQueries};
      }
    }

    __device__ Thresholds prepare(int stripe, Tile terms) const {
      return gates_[stripe].thresholds(terms, batch_.copies_needed());
    }

    __device__ __forceinline__ void test(int stripe, int tile, Thresholds thresholds,
                                         const int (&sums)[kTileSums]) {
      emitter_.test(sums, gates_[stripe], thresholds, (first_tile_ + tile) * kTileRows);
    }

    __device__ void finish() { emitter_.flush(); }

   private:
    const Batch& batch_;
    Emitter emitter_;
    uint32_t first_tile_;
    LaneGates gates_[Stripes];
  };
};

}  // namespace nearmost::cuda
