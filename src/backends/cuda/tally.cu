// tally: moves rows between the clusters' sums, with integer atomics.
//
// Atomics take longer than reading a row. So wide rows first go to a bucket for each cluster, whose
// rows are added up in registers. Those that find it full are added one by one, as narrow ones are.
#include <algorithm>
#include <bit>

#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kInFlight = 4;

struct Move {
  int line;
  int from;
  int to;
};

struct Buckets {
  static constexpr uint32_t kLeaves = 1U << 31U;

  uint32_t capacity = 0;
  uint32_t* counts = nullptr;
  uint32_t* rows = nullptr;  ///< [cluster][capacity], with kLeaves set for a row that leaves

  __device__ bool takes(int64_t cluster, uint32_t row) const {
    const uint32_t place = capacity > 0 ? atomicAdd(&counts[cluster], 1) : 0;
    if (place < capacity) rows[cluster * capacity + place] = row;
    return place < capacity;
  }
};

__device__ __forceinline__ void add_digit(int64_t* sums, int64_t column, int64_t digit) {
  if (sums != nullptr && digit != 0) add_to(reinterpret_cast<uint64_t&>(sums[column]), digit);
}

/// From `limb` on. Either cluster's sums may be null.
__device__ __forceinline__ void move_term(const ClusterSums& sums, double rest, int64_t* from,
                                          int64_t* to, int64_t column, int limb = 0) {
  for (; limb < sums.format.limbs && rest != 0; ++limb) {
    const int64_t digit = sums.format.take_digit(rest);
    add_digit(to, limb * sums.limb_stride() + column, digit);
    add_digit(from, limb * sums.limb_stride() + column, -digit);
  }
}

/// Each thread looks at a row, and then `lanes` threads take each row that has moved.
template <class T>
__global__ void __launch_bounds__(kThreads)
    tally_rows(const __grid_constant__ Tally tally, StintBlocks blocks, Buckets buckets,
               int lanes) {
  __shared__ Move moves[kThreads];
  __shared__ int move_count;
  const ClusterSums& sums = tally.sums;
  const int64_t problem = blocks.problem();
  const int64_t first = tally.rows.number(problem, blocks.first());
  if (threadIdx.x == 0) move_count = 0;
  __syncthreads();
  if (blocks.first() + threadIdx.x < tally.rows.count) {
    const int64_t number = first + threadIdx.x;
    Move move{static_cast<int>(threadIdx.x), tally.counted[number],
              static_cast<int>(tally.labels[number])};
    if (move.from != move.to) {
      tally.counted[number] = move.to;
      const auto row = static_cast<uint32_t>(blocks.first() + threadIdx.x);
      if (buckets.takes(problem * tally.k + move.to, row)) move.to = -1;
      if (move.from >= 0 && buckets.takes(problem * tally.k + move.from, row | Buckets::kLeaves))
        move.from = -1;
      if (move.from != move.to) moves[atomicAdd(&move_count, 1)] = move;
    }
  }
  __syncthreads();

  const int lane = threadIdx.x % lanes;
  for (int i = threadIdx.x / lanes; i < move_count; i += kThreads / lanes) {
    const Move move = moves[i];
    const int64_t number = first + move.line;
    const unsigned copy = (blockIdx.x + i) % sums.copies;
    int64_t* from = move.from >= 0 ? sums.of(problem * tally.k + move.from, copy) : nullptr;
    int64_t* to = move.to >= 0 ? sums.of(problem * tally.k + move.to, copy) : nullptr;
    const T* row = tally.rows.values.row<T>(number);
    const double weight = tally.weights.of(number);
    const double unit = tally.weights.unit_of(number);
    for (int64_t start = lane; start < sums.width; start += kInFlight * lanes) {
      T values[kInFlight];
#pragma unroll
      for (int j = 0; j < kInFlight; ++j)
        values[j] = start + j * lanes < sums.width ? row[start + j * lanes] : T{};
#pragma unroll
      for (int j = 0; j < kInFlight; ++j)
        move_term(sums, tally.term(value_of(values[j]), weight, unit), from, to, start + j * lanes);
    }
    if (lane == 0) move_term(sums, tally.weight_term(weight), from, to, sums.width);
  }
}

constexpr int kSliceColumns = kInFlight * kWarp;
/// Fewer rows to a warp would share a bucket among more of them, and take more atomics.
constexpr uint32_t kFewestRows = 16;
constexpr int kHeldLimbs = 2;

/// A warp takes a slice of the columns, for a share of one bucket's rows.
template <class T>
__global__ void __launch_bounds__(kThreads, 3)
    empty_buckets(const __grid_constant__ Tally tally, Buckets buckets, unsigned slices,
                  unsigned shares) {
  const ClusterSums& sums = tally.sums;
  const unsigned warp = blockIdx.x * (kThreads / kWarp) + threadIdx.x / kWarp;
  const unsigned lane = threadIdx.x % kWarp;
  const unsigned cluster = warp / slices / shares;
  if (cluster >= sums.clusters) return;
  const uint32_t count = min(buckets.counts[cluster], buckets.capacity);
  const uint32_t length = max((count + shares - 1) / shares, kFewestRows);
  const uint32_t begin = warp / slices % shares * length;
  const uint32_t end = min(begin + length, count);
  if (begin >= end) return;

  const uint32_t* rows = buckets.rows + int64_t{cluster} * buckets.capacity;
  const int64_t first_number = tally.rows.number(cluster / tally.k, 0);
  const int64_t first_column = warp % slices * kSliceColumns + lane;
  const bool takes_weight = first_column == 0;
  int64_t* own = sums.of(cluster, warp / slices % sums.copies);
  int64_t held[kInFlight + 1][kHeldLimbs] = {};
  // Rounding is symmetric, so the digits of a negated term are the negated digits.
  const auto hold = [&](int j, double rest, int64_t column) {
    held[j][0] += sums.format.take_digit(rest);
    if (rest == 0 || sums.format.limbs == 1) return;
    held[j][1] += sums.format.take_digit(rest);
    move_term(sums, rest, nullptr, own, column, kHeldLimbs);
  };
  for (uint32_t start = begin; start < end; start += kInFlight) {
    uint32_t entries[kInFlight];
    T values[kInFlight][kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) entries[i] = rows[min(start + i, end - 1)];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const T* row =
          tally.rows.values.row<T>(first_number + (entries[i] & ~Buckets::kLeaves)) + first_column;
#pragma unroll
      for (int j = 0; j < kInFlight; ++j)
        values[i][j] = first_column + j * kWarp < sums.width ? row[j * kWarp] : T{};
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (start + i >= end) break;
      const int64_t number = first_number + (entries[i] & ~Buckets::kLeaves);
      const double weight =
          ((entries[i] & Buckets::kLeaves) != 0 ? -1 : 1) * tally.weights.of(number);
      const double unit = tally.weights.unit_of(number);
#pragma unroll
      for (int j = 0; j < kInFlight; ++j)
        hold(j, tally.term(value_of(values[i][j]), weight, unit), first_column + j * kWarp);
      if (takes_weight) hold(kInFlight, tally.weight_term(weight), sums.width);
    }
  }
#pragma unroll
  for (int j = 0; j <= kInFlight; ++j) {
#pragma unroll
    for (int limb = 0; limb < kHeldLimbs; ++limb)
      add_digit(own,
                limb * sums.limb_stride() + (j < kInFlight ? first_column + j * kWarp : sums.width),
                held[j][limb]);
  }
}

}  // namespace

void CudaQueue::tally(const Tally& tally) {
  // Below these, buckets save less than their own kernel costs.
  constexpr int64_t kNarrowest = 256;
  constexpr int64_t kFewestValues = int64_t{1} << 22;
  constexpr int64_t kWarpsPerMultiprocessor = 96;
  const ClusterSums& sums = tally.sums;
  const int64_t mean_size = tally.rows.count / tally.k;
  Buckets buckets;
  Buffer memory;
  if (sums.width >= kNarrowest && mean_size >= kFewestRows &&
      tally.rows.values.count * sums.width >= kFewestValues) {
    buckets.capacity = static_cast<uint32_t>(std::min(2 * mean_size, tally.rows.count));
    memory = allocate(sums.clusters * (buckets.capacity + 1) * sizeof(uint32_t), Use::scratch);
    buckets.counts = static_cast<uint32_t*>(memory.get());
    buckets.rows = buckets.counts + sums.clusters;
    fill(buckets.counts, 0, sums.clusters * sizeof(uint32_t));
  }
  const StintBlocks blocks = all_rows(tally.rows, kThreads);
  const auto lanes =
      static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(sums.width, kWarp)));
  const unsigned slices = blocks_for(sums.width, kSliceColumns);
  const unsigned shares =
      blocks_for(gpu_.multiprocessors * kWarpsPerMultiprocessor, sums.clusters * slices);
  with_stored_type(tally.rows.values.dtype, [&](auto element) {
    launch("tally", tally_rows<decltype(element)>, {blocks.count(), kThreads}, tally, blocks,
           buckets, lanes);
    if (buckets.capacity == 0) return;
    launch("tally", empty_buckets<decltype(element)>,
           {blocks_for(sums.clusters * slices * shares, kThreads / kWarp), kThreads}, tally,
           buckets, slices, shares);
  });
}

}  // namespace nearmost::cuda
