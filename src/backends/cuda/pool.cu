// pool: one vector for each row of tokens. A block takes a slab of one row's columns over a part of
// its tokens, at which its warps take turns.
#include <algorithm>

#include "backends/cuda/crew.cuh"
#include "backends/cuda/rows.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kWarps = 8;
constexpr int kThreads = kWarps * kWarp;
constexpr int kSlabColumns = kWarp * kQuad;
/// Of each run of 32 tokens, a warp loads this many at once.
constexpr int kTurns = kWarp / kWarps;

/// A longer row is cut into parts, by its length alone, so that its bits do not depend on the
/// batch.
constexpr int64_t kLeastPartTokens = 1024;
constexpr int64_t kMostParts = 256;

/// How blocks share the rows, and where they meet.
struct Split {
  unsigned slabs;
  int64_t part_tokens;
  double* partials;    ///< [row][slab][part][column], if there are several parts
  uint32_t* finished;  ///< by row, its slabs; and then by slab, its parts
};

__device__ int64_t count_tokens(const Pooling& pooling, int64_t row, int64_t begin, int64_t end,
                                Crew block) {
  if (pooling.mask.data == nullptr || begin == end) return end - begin;
  int64_t count = 0;
#pragma unroll 8
  for (int64_t position = begin + threadIdx.x; position < end; position += kThreads)
    count += pooling.is_kept(row, position) ? 1 : 0;
  return block.sum(count);
}

/// A block's tokens: those from `start` on that follow the first `before` kept ones, up to
/// `through`.
struct Stretch {
  int64_t start;
  int64_t before;
  int64_t through;
};

/// This lane's four columns, over this warp's tokens.
template <class T, bool IsMax>
__device__ Quad<double> pool_tokens(const Pooling& pooling, int64_t row, int64_t column,
                                    Stretch stretch, const TokenWeights& weights) {
  const int64_t width = pooling.tokens.width;
  const int lane = threadIdx.x % kWarp;
  const int first_turn = threadIdx.x / kWarp * kTurns;
  const bool whole_quads =
      has_whole_quads(pooling.token<T>(row, 0), width) && pooling.tokens.stride % kQuad == 0;
  const auto is_kept = [&](int64_t position) {
    return position < pooling.tokens.count && pooling.is_kept(row, position);
  };

  Quad<double> pooled{{weights.start(), weights.start(), weights.start(), weights.start()}};
  Quad<double> lost{};
  bool next_is_kept = is_kept(stretch.start + lane);
  for (int64_t start = stretch.start, rank = stretch.before; rank < stretch.through;
       start += kWarp) {
    const unsigned kept = __ballot_sync(kAllLanes, next_is_kept);
    const double own_weight =
        next_is_kept ? weights.of(rank + __popc(kept << (kWarp - 1 - lane))) : 0;
    const unsigned wanted = __ballot_sync(kAllLanes, own_weight != 0) >> first_turn;
    next_is_kept = is_kept(start + kWarp + lane);
    rank += __popc(kept);

    Quad<T> quads[kTurns];
    const auto load_all = [&](bool whole) {
#pragma unroll
      for (int turn = 0; turn < kTurns; ++turn) {
        quads[turn] = load_quad(pooling.token<T>(row, start + first_turn + turn), column,
                                (wanted >> turn & 1U) != 0 ? width : 0, whole);
      }
    };
    whole_quads ? load_all(true) : load_all(false);
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      const double weight = __shfl_sync(kAllLanes, own_weight, first_turn + turn);
      if (weight == 0) continue;
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        const double value = value_of(quads[turn].values[i]);
        if constexpr (IsMax) pooled.values[i] = Pooled<T>::most(pooled.values[i], value);
        if constexpr (!IsMax) Pooled<T>::add(pooled.values[i], lost.values[i], weight * value);
      }
    }
  }
  return pooled;
}

/// Whether this block is the last of so many to get here. It then sees what the others wrote.
__device__ bool is_last(uint32_t* finished, unsigned blocks) {
  __threadfence();
  __syncthreads();
  if (__syncthreads_or(threadIdx.x == 0 && atomicAdd(finished, 1U) == blocks - 1) == 0)
    return false;
  __threadfence();
  return true;
}

template <class Real>
__device__ void normalize(Real* out, int64_t width, Crew block) {
  const Scaling<Real> scaling = to_unit_length<Real>(sum_in_range<Real>(true, [&](double factor) {
    double sum = 0;
    for (int64_t i = threadIdx.x; i < width; i += kThreads) {
      const double value = __ldcg(out + i) * factor;
      sum += value * value;
    }
    return block.sum(sum);
  }));
  for (int64_t i = threadIdx.x; i < width; i += kThreads)
    out[i] = __ldcg(out + i) * scaling.before * scaling.after;
}

template <class T, bool IsMax>
__global__ void __launch_bounds__(kThreads, sizeof(T) == 8 ? 2 : 4)
    pool_slabs(const Pooling pooling, const Split split) {
  __shared__ Quad<double> by_warp[kWarps][kWarp];
  const Crew block(kThreads);
  const int64_t width = pooling.tokens.width;
  const int64_t length = pooling.tokens.count;
  const int64_t row = blockIdx.x / split.slabs;
  const int64_t first = int64_t{blockIdx.x % split.slabs} * kSlabColumns;
  const int64_t start = blockIdx.y * split.part_tokens;
  const int64_t end = min(start + split.part_tokens, length);
  const int64_t before = count_tokens(pooling, row, 0, start, block);
  const int64_t through = before + count_tokens(pooling, row, start, end, block);
  const TokenWeights weights(pooling.mode, pooling.normalize,
                             through + count_tokens(pooling, row, end, length, block));
  by_warp[threadIdx.x / kWarp][threadIdx.x % kWarp] = pool_tokens<T, IsMax>(
      pooling, row, first + threadIdx.x % kWarp * kQuad, {start, before, through}, weights);
  __syncthreads();

  const int column = threadIdx.x % kSlabColumns;
  double pooled = weights.start();
  const auto take = [&](double part) {
    pooled = IsMax ? Pooled<T>::most(pooled, part) : pooled + part;
  };
#pragma unroll
  for (const auto& quads : by_warp) take(quads[column / kQuad].values[column % kQuad]);
  if (gridDim.y > 1) {
    double* partials = split.partials + int64_t{blockIdx.x} * gridDim.y * kSlabColumns + column;
    if (threadIdx.x < kSlabColumns) partials[blockIdx.y * kSlabColumns] = pooled;
    if (!is_last(split.finished + pooling.batch + blockIdx.x, gridDim.y)) return;
    pooled = weights.start();
    for (unsigned part = 0; part < gridDim.y; ++part) take(__ldcg(partials + part * kSlabColumns));
  }
  auto* out = static_cast<RealFor<T>*>(pooling.out) + row * width;
  if (threadIdx.x < kSlabColumns && first + column < width)
    out[first + column] = weights.finish(pooled);
  if (pooling.normalize && is_last(split.finished + row, split.slabs)) normalize(out, width, block);
}

/// A thread takes one column of a row of few, narrow tokens.
template <class T>
__global__ void __launch_bounds__(kThreads) pool_columns(const Pooling pooling) {
  const int64_t at = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  const int64_t row = at / pooling.tokens.width;
  if (row >= pooling.batch) return;
  uint32_t kept = 0;
  for (int position = 0; position < pooling.tokens.count; ++position)
    kept |= uint32_t{pooling.is_kept(row, position)} << position;
  const TokenWeights weights(pooling.mode, pooling.normalize, __popc(kept));
  double pooled = weights.start();
  double lost = 0;
  for (int rank = 1; kept != 0; kept &= kept - 1, ++rank) {
    if (weights.of(rank) == 0) continue;
    const double value =
        value_of(pooling.token<T>(row, __ffs(kept) - 1)[at - row * pooling.tokens.width]);
    if (pooling.mode == PoolMode::max) pooled = Pooled<T>::most(pooled, value);
    if (pooling.mode != PoolMode::max) Pooled<T>::add(pooled, lost, weights.of(rank) * value);
  }
  static_cast<RealFor<T>*>(pooling.out)[at] = weights.finish(pooled);
}

}  // namespace

void CudaQueue::pool(const Pooling& pooling) {
  const int64_t width = pooling.tokens.width;
  if (pooling.tokens.count <= kWarp && width > 0 && width <= kSlabColumns / 2) {
    return with_stored_type(pooling.tokens.dtype, [&](auto element) {
      launch("pool", pool_columns<decltype(element)>,
             {blocks_for(pooling.batch * width, kThreads), kThreads}, pooling);
      const Matrix pooled{pooling.out, dtype_of<RealFor<decltype(element)>>(), pooling.batch, width,
                          width};
      if (pooling.normalize) map_rows({.a = pooled, .b = {}, .out = pooling.out, .piece = width});
    });
  }
  const unsigned slabs = blocks_for(width, kSlabColumns);
  const int64_t length = pooling.tokens.count;
  const int64_t part_tokens =
      std::max(kLeastPartTokens, round_up(divide_up(length, kMostParts), kWarp));
  const dim3 blocks(blocks_for(pooling.batch * slabs, 1),
                    blocks_for(std::max<int64_t>(length, 1), part_tokens));
  const bool has_parts = blocks.y > 1;
  const int64_t bytes = (pooling.batch + (has_parts ? blocks.x : 0)) * sizeof(uint32_t);
  const Buffer finished = pooling.normalize || has_parts ? allocate(bytes, Use::scratch) : nullptr;
  if (finished) fill(finished.get(), 0, bytes);
  const Buffer partials =
      has_parts
          ? allocate(int64_t{blocks.x} * blocks.y * kSlabColumns * sizeof(double), Use::scratch)
          : nullptr;
  const Split split{slabs, part_tokens, static_cast<double*>(partials.get()),
                    static_cast<uint32_t*>(finished.get())};
  with_stored_type(pooling.tokens.dtype, [&](auto element) {
    using T = decltype(element);
    launch("pool", pooling.mode == PoolMode::max ? pool_slabs<T, true> : pool_slabs<T, false>,
           {blocks, kThreads}, pooling, split);
  });
}

}  // namespace nearmost::cuda
