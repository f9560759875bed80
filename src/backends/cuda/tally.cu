// tally: moves rows between the clusters' sums, with integer atomics.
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

/// `from` is null for a row that was in no cluster.
__device__ __forceinline__ void move_term(const ClusterSums& sums, double rest, int64_t* from,
                                          int64_t* to, int64_t column) {
  for (int limb = 0; limb < sums.format.limbs && rest != 0; ++limb, column += sums.limb_stride()) {
    const int64_t digit = sums.format.take_digit(rest);
    add_to(reinterpret_cast<uint64_t&>(to[column]), digit);
    if (from != nullptr) add_to(reinterpret_cast<uint64_t&>(from[column]), -digit);
  }
}

/// Each thread looks at a row, and then `lanes` threads take each row that has moved.
template <class T>
__global__ void __launch_bounds__(kThreads)
    tally_rows(const __grid_constant__ Tally tally, StintBlocks blocks, int lanes) {
  __shared__ Move moves[kThreads];
  __shared__ int move_count;
  const ClusterSums& sums = tally.sums;
  const int64_t problem = blocks.problem();
  const int64_t first = tally.rows.number(problem, blocks.first());
  if (threadIdx.x == 0) move_count = 0;
  __syncthreads();
  if (blocks.first() + threadIdx.x < tally.rows.count) {
    const int64_t number = first + threadIdx.x;
    const Move move{static_cast<int>(threadIdx.x), tally.counted[number],
                    static_cast<int>(tally.labels[number])};
    if (move.from != move.to) {
      moves[atomicAdd(&move_count, 1)] = move;
      tally.counted[number] = move.to;
    }
  }
  __syncthreads();

  const int lane = threadIdx.x % lanes;
  for (int i = threadIdx.x / lanes; i < move_count; i += kThreads / lanes) {
    const Move move = moves[i];
    const int64_t number = first + move.line;
    const unsigned copy = (blockIdx.x + i) % sums.copies;
    int64_t* from = move.from >= 0 ? sums.of(problem * tally.k + move.from, copy) : nullptr;
    int64_t* to = sums.of(problem * tally.k + move.to, copy);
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

}  // namespace

void CudaQueue::tally(const Tally& tally) {
  const StintBlocks blocks = all_rows(tally.rows, kThreads);
  const auto lanes =
      static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(tally.sums.width, kWarp)));
  with_stored_type(tally.rows.values.dtype, [&](auto element) {
    launch("tally", tally_rows<decltype(element)>, {blocks.count(), kThreads}, tally, blocks,
           lanes);
  });
}

}  // namespace nearmost::cuda
