// A block's walk for one query, with its beam in shared memory. Each warp expands a node at a time.
//
// A `Meter` has `start(values)`, which returns a QueryCode, and `measure(rows, count)`, by which a
// warp turns up to 32 rows in shared memory into their keys, in place.
#pragma once

#include "backends/cuda/ptx.cuh"
#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {

/// The block's shared memory: a meter's bytes, and then these arrays in order.
struct WalkRoom {
  int meter_bytes;
  int beam;
  int threads;
  int seen_bits;

  NEARMOST_SHARED int beam_offset() const { return meter_bytes; }
  NEARMOST_SHARED int offers_offset() const { return beam_offset() + beam * sizeof(Waypoint); }
  NEARMOST_SHARED int rows_offset() const { return offers_offset() + threads * sizeof(Waypoint); }
  NEARMOST_SHARED int seen_offset() const { return rows_offset() + threads * sizeof(uint32_t); }
  NEARMOST_SHARED int count_offset() const {
    return seen_offset() + (sizeof(uint32_t) << seen_bits);
  }
  NEARMOST_SHARED int bytes() const { return count_offset() + sizeof(int); }
};

template <class Meter>
class Walker {
 public:
  __device__ Walker(const Walk& walk, const Batch& batch, const WalkRoom& room, char* shared)
      : walk_(walk),
        batch_(batch),
        meter_(walk, batch, shared),
        beam_(reinterpret_cast<Waypoint*>(shared + room.beam_offset())),
        offers_(reinterpret_cast<Waypoint*>(shared + room.offers_offset())),
        rows_(reinterpret_cast<uint32_t*>(shared + room.rows_offset()) +
              threadIdx.x / kWarp * kWarp),
        seen_(reinterpret_cast<uint32_t*>(shared + room.seen_offset())),
        offer_count_(reinterpret_cast<int*>(shared + room.count_offset())),
        seen_bits_(room.seen_bits) {}

  __device__ void run(int64_t query) {
    const int64_t number = batch_.queries[query];
    const QueryCode code = meter_.start(batch_.values + query * batch_.padded_width);
    held_out_ = walk_.held_out(batch_, number);
    if (threadIdx.x == 0) *offer_count_ = 0;
    for (int level = walk_.first_level(); level >= 0; --level) {
      enter(level);
      // Starts are visited as one more run of links, which the whole block shares.
      const int64_t given = level == walk_.first_level() ? walk_.start_count() : 0;
      const int64_t starts = given + (level == 0 && walk_.own == OwnNode::starts ? 1 : 0);
      LinkRun run{nullptr, 0};
      for (int64_t start = 0;; start += blockDim.x) {
        uint32_t node = kNoRow;
        if (start < starts) {
          const int64_t i = start + threadIdx.x;
          if (i < starts) node = i < given ? walk_.start(number, i) : walk_.own_rows[number];
        } else {
          if (__syncthreads_or(run.count > 0) == 0 && !expand(level, run)) break;
          if (lane() < run.count) node = __ldg(run.links + lane());
          run = {run.links + kWarp, run.count - kWarp};
        }
        compare(level, node);
        select();
      }
    }
    if (lane() == 0) {
      add_to(batch_.status->hops, hops_);
      add_to(batch_.status->rows_compared, compared_);
    }
    // One thread lists the finalists, and would wait for each of these in turn.
    if (static_cast<int>(threadIdx.x) < min(count_, static_cast<int>(batch_.needed()) + 2)) {
      const GraphView& graph = walk_.graph;
      if (walk_.on_codes) ptx::prefetch(graph.codes.doubtful + beam_[threadIdx.x].node());
      if (graph.copies.next != nullptr)
        ptx::prefetch(graph.copies.next + beam_[threadIdx.x].node());
    }
    if (threadIdx.x == 0) walk_.conclude(batch_, query, beam_, count_, code);
  }

 private:
  __device__ static int lane() { return threadIdx.x % kWarp; }
  __device__ static unsigned lanes_below() { return (1U << lane()) - 1; }

  /// The beam of the level above starts this one's.
  __device__ void enter(int level) {
    width_ = walk_.beam_at(level);
    for (int i = threadIdx.x; i < 1 << seen_bits_; i += blockDim.x) seen_[i] = kNoRow;
    __syncthreads();
    for (int i = threadIdx.x; i < count_; i += blockDim.x) {
      const uint32_t node = walk_.graph.levels[level + 1].node_below(beam_[i].node());
      beam_[i] = Waypoint::of(beam_[i].key(), node);
      atomicExch(&seen_[seen_place(node, seen_bits_)], node);
    }
    __syncthreads();
  }

  /// Warp w takes the w-th nearest node that is not yet expanded. False if there is none at all.
  __device__ bool expand(int level, LinkRun& run) {
    const int wanted = threadIdx.x / kWarp;
    int open = 0;
    int place = -1;
    for (int first = 0; first < count_ && open <= wanted; first += kWarp) {
      const bool is_open = first + lane() < count_ && !beam_[first + lane()].is_expanded();
      const unsigned lanes = __ballot_sync(kAllLanes, is_open);
      const unsigned taker =
          __ballot_sync(kAllLanes, is_open && open + __popc(lanes & lanes_below()) == wanted);
      if (taker != 0) place = first + __ffs(taker) - 1;
      open += __popc(lanes);
    }
    if (open == 0) return false;
    const Waypoint taken = beam_[max(place, 0)];
    run = place >= 0 ? walk_.graph.levels[level].links_of(taken.node()) : LinkRun{nullptr, 0};
    __syncthreads();
    if (place >= 0 && lane() == 0) beam_[place].bits = taken.bits | 1U;
    hops_ += place >= 0 ? 1 : 0;
    __syncthreads();
    return true;
  }

  /// Each lane has a node or none. Those that are new and near enough are offered to the beam.
  __device__ void compare(int level, uint32_t node) {
    const Level& nodes = walk_.graph.levels[level];
    bool is_fresh =
        node < nodes.count && atomicExch(&seen_[seen_place(node, seen_bits_)], node) != node;
    const uint32_t row = is_fresh ? nodes.row_of(node) : kNoRow;
    is_fresh = is_fresh && row != held_out_;
    const unsigned fresh = __ballot_sync(kAllLanes, is_fresh);
    const int slot = __popc(fresh & lanes_below());
    if (is_fresh) rows_[slot] = row;
    __syncwarp();
    meter_.measure(rows_, __popc(fresh));
    __syncwarp();
    compared_ += __popc(fresh);
    if (!is_fresh) return;
    const Waypoint point = Waypoint::of(rows_[slot], node);
    if (count_ == width_ && !(point < beam_[count_ - 1])) return;
    const int place = place_of(point);
    if (place < count_ && beam_[place].is_same(point)) return;
    offers_[atomicAdd(offer_count_, 1)] = point;
    if (nodes.offsets == nullptr && 2 * place < width_)
      ptx::prefetch_far(nodes.links_of(node).links);
  }

  __device__ int place_of(Waypoint point) const {
    int place = 0;
    for (int step = 1 << (31 - __clz(count_ | 1)); step > 0; step /= 2)
      place += place + step <= count_ && beam_[place + step - 1] < point ? step : 0;
    return place;
  }

  __device__ int offers_below(Waypoint point, int offered) const {
    int below = 0;
#pragma unroll 4
    for (int i = 0; i < offered; ++i) below += offers_[i] < point ? 1 : 0;
    return below;
  }

  /// Merges the offers into the beam. A point's new place is its old one plus the points below it
  /// in the other list, and the beam's only move back, so moving the last first needs no second
  /// array.
  __device__ void select() {
    __syncthreads();
    const int offered = *offer_count_;
    if (offered == 0) return __syncthreads();
    Waypoint own =
        static_cast<int>(threadIdx.x) < offered ? offers_[threadIdx.x] : Waypoint::none();
    // Two warps can offer one node, if the table forgot it in between.
    bool is_repeat = false;
    for (int i = 0; i < static_cast<int>(threadIdx.x) && threadIdx.x < offered; ++i)
      is_repeat |= offers_[i].is_same(own);
    const int repeats = __syncthreads_count(is_repeat);
    if (is_repeat) own = offers_[threadIdx.x] = Waypoint::none();
    if (threadIdx.x == 0) *offer_count_ = 0;
    if (repeats > 0) __syncthreads();
    const int own_place =
        own < Waypoint::none() ? place_of(own) + offers_below(own, offered) : width_;

    for (int end = count_; end > 0; end -= blockDim.x) {
      const int old = end - 1 - static_cast<int>(threadIdx.x);
      const Waypoint point = beam_[max(old, 0)];
      const int shift = old >= 0 ? offers_below(point, offered) : 0;
      const bool do_all_move = __syncthreads_and(shift > 0) != 0;
      if (shift > 0 && old + shift < width_) beam_[old + shift] = point;
      if (!do_all_move) break;
    }
    if (own_place < width_) beam_[own_place] = own;
    count_ = min(count_ + offered - repeats, width_);
    __syncthreads();
  }

  const Walk& walk_;
  const Batch& batch_;
  Meter meter_;
  Waypoint* beam_;
  Waypoint* offers_;
  uint32_t* rows_;
  uint32_t* seen_;
  int* offer_count_;
  int seen_bits_;
  int width_ = 0;
  int count_ = 0;
  uint32_t held_out_ = kNoRow;
  unsigned hops_ = 0;
  unsigned compared_ = 0;
};

}  // namespace nearmost::cuda
