// shortlist: applies the sieve's second test and chooses the survivors to measure next.
#include "backends/cuda/sorting.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kMostThreads = 1024;

/// A list of up to this many survivors is ranked in shared memory.
NEARMOST_SHARED uint32_t held_by(int threads) { return smaller(8 * threads, 4096); }

/// The held survivors follow it.
struct alignas(16) Shared {
  RadixSelect<8> select;
  uint32_t alive;
  uint32_t least_key;
  uint32_t most_key;
  uint32_t cutoff_key;
  uint32_t left;
  uint32_t ties;
  uint32_t chosen;
  uint32_t kept;
};

NEARMOST_SHARED int item_bytes(int threads) {
  return sizeof(Shared) + held_by(threads) * sizeof(Ranked);
}

__device__ uint32_t key_of(const Ranked& ranked) { return rank_key(ranked.gap.upper, false); }

/// One query's survivors, and the threads that rank them.
class Shortlister {
 public:
  __device__ Shortlister(const SegmentView& segment, const Batch& batch, int64_t query,
                         Shared& shared)
      : segment_(segment),
        batch_(batch),
        query_(query),
        shared_(shared),
        encoded_(batch.encoded[query]) {}

  __device__ void run(uint32_t count, const Shortlisting& how) {
    ranked_ = count <= held_by(blockDim.x) ? reinterpret_cast<Ranked*>(&shared_ + 1)
                                           : batch_.ranking_room(query_);
    if (threadIdx.x == 0) {
      shared_.alive = shared_.most_key = shared_.cutoff_key = shared_.left = shared_.ties =
          shared_.chosen = shared_.kept = 0;
      shared_.least_key = ~0U;
    }
    sync_item();
    test(count);
    if (!batch_.is_ranked(alive_, how)) return divide(Shortlisting::Choice::all, {});
    const Cutoff<uint32_t> cutoff = find_cutoff();
    divide(batch_.choice_among(lower_ceiling(cutoff.key), how), cutoff);
  }

 private:
  /// Keeps the survivors that pass the second test.
  __device__ void test(uint32_t count) {
    constexpr int kInFlight = 4;
    const float limit = batch_.limit(segment_.frame, query_);
    const int64_t number = batch_.queries[query_];
    uint32_t least = ~0U;
    uint32_t most = 0;
    for (uint32_t first = threadIdx.x; first < count; first += kInFlight * blockDim.x) {
      Survivor survivors[kInFlight];
      Slot slots[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i)
        survivors[i] = batch_.survivors.of(query_)[min(first + i * blockDim.x, count - 1)];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) slots[i] = segment_.slots[survivors[i].slot];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (first + i * blockDim.x >= count) break;
        const Ranked item{survivors[i],
                          gap_range(segment_.frame, encoded_, slots[i], survivors[i].product)};
        if (slots[i].row == kNoRow || !(item.gap.lower <= limit) ||
            !batch_.filter.admits(number, segment_.first_row + slots[i].row))
          continue;
        ranked_[atomicAdd(&shared_.alive, 1U)] = item;
        least = min(least, key_of(item));
        most = max(most, key_of(item));
      }
    }
    least = __reduce_min_sync(kAllLanes, least);
    most = __reduce_max_sync(kAllLanes, most);
    if (threadIdx.x % kWarp == 0) {
      atomicMin(&shared_.least_key, least);
      atomicMax(&shared_.most_key, most);
    }
    sync_item();
    alive_ = shared_.alive;
  }

  /// Keys are taken from the least on, so that the first digit already tells most of them apart.
  __device__ Cutoff<uint32_t> find_cutoff() const {
    const uint32_t least = shared_.least_key;
    const auto above_least = [&](int64_t i) { return key_of(ranked_[i]) - least; };
    const auto found = shared_.select.find<uint32_t>(
        alive_, batch_.needed(), 32 - __clz(shared_.most_key - least),
        [&](int64_t i) { return Keyed<uint32_t>{above_least(i), true}; });
    uint32_t last = 0;
    for (uint32_t i = threadIdx.x; i < alive_; i += blockDim.x)
      last = max(last, above_least(i) <= found.key ? above_least(i) : 0);
    last = __reduce_max_sync(kAllLanes, last);
    if (threadIdx.x % kWarp == 0) atomicMax(&shared_.cutoff_key, last);
    sync_item();
    return {least + shared_.cutoff_key, found.ties};
  }

  /// Returns how many survivors that leaves.
  __device__ uint32_t lower_ceiling(uint32_t cutoff) {
    ceiling_ = fminf(encoded_.ceiling,
                     limit_over(segment_.frame, encoded_, score_of<float>(cutoff, false)));
    if (threadIdx.x == 0) batch_.encoded[query_].ceiling = ceiling_;
    uint32_t left = 0;
    for (uint32_t i = threadIdx.x; i < alive_; i += blockDim.x)
      left += ranked_[i].gap.lower <= ceiling_ ? 1 : 0;
    left = __reduce_add_sync(kAllLanes, left);
    if (threadIdx.x % kWarp == 0) atomicAdd(&shared_.left, left);
    sync_item();
    return shared_.left;
  }

  /// Between those that are chosen and those that wait.
  __device__ void divide(Shortlisting::Choice choice, Cutoff<uint32_t> cutoff) const {
    using Choice = Shortlisting::Choice;
    for (uint32_t i = threadIdx.x; i < alive_; i += blockDim.x) {
      const Ranked item = ranked_[i];
      if (item.gap.lower > ceiling_) continue;
      const uint32_t key = key_of(item);
      if (choice == Choice::all ||
          (choice == Choice::promising &&
           (key < cutoff.key ||
            (key == cutoff.key && atomicAdd(&shared_.ties, 1U) < cutoff.ties)))) {
        batch_.chosen.of(query_)[atomicAdd(&shared_.chosen, 1U)] =
            segment_.slots[item.survivor.slot].row;
      } else {
        batch_.survivors.of(query_)[atomicAdd(&shared_.kept, 1U)] = item.survivor;
      }
    }
    sync_item();
    if (threadIdx.x != 0) return;
    batch_.chosen.counts[query_] = shared_.chosen;
    batch_.survivors.counts[query_] = shared_.kept;
  }

  const SegmentView& segment_;
  const Batch& batch_;
  int64_t query_;
  Shared& shared_;
  EncodedQuery encoded_;
  Ranked* ranked_ = nullptr;
  uint32_t alive_ = 0;
  float ceiling_ = kFloatInfinity;
};

__global__ void __launch_bounds__(kMostThreads)
    shortlist_queries(const __grid_constant__ SegmentView segment,
                      const __grid_constant__ Batch batch, Shortlisting how) {
  extern __shared__ __align__(16) char shared_memory[];
  const int64_t query = item_number();
  if (query >= batch.queries.count) return;
  const uint32_t count = batch.survivors.counts[query];
  if (count == 0 || batch.has_overflowed(query)) return;
  auto* shared =
      reinterpret_cast<Shared*>(shared_memory + item_in_block() * item_bytes(blockDim.x));
  Shortlister(segment, batch, query, *shared).run(count, how);
}

}  // namespace

void CudaQueue::shortlist(const SegmentView& segment, const Batch& batch, Shortlisting how) {
  const int threads = threads_per_item(batch.queries.count, batch.needed(), kMostThreads);
  launch("shortlist", shortlist_queries,
         items_launch(batch.queries.count, threads, item_bytes(threads)), segment, batch, how);
}

}  // namespace nearmost::cuda
