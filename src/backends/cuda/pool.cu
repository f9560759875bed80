// pool: one vector for each row of tokens. A block takes a slab of one row's columns, and its warps
// take turns at the tokens.
#include "backends/cuda/crew.cuh"
#include "backends/cuda/rows.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kWarps = 8;
constexpr int kThreads = kWarps * kWarp;
constexpr int kSlabColumns = kWarp * kQuad;
/// Of each run of 32 tokens, a warp loads this many at once.
constexpr int kTurns = kWarp / kWarps;

__device__ int64_t count_tokens(const Pooling& pooling, int64_t row, Crew block) {
  int64_t count = 0;
  for (int64_t position = threadIdx.x; position < pooling.tokens.count; position += kThreads)
    count += pooling.is_kept(row, position) ? 1 : 0;
  return block.sum(count);
}

/// This lane's four columns, over this warp's tokens.
template <class T, bool IsMax>
__device__ Quad<double> pool_tokens(const Pooling& pooling, int64_t row, int64_t column,
                                    int64_t count, const TokenWeights& weights) {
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
  bool next_is_kept = is_kept(lane);
  for (int64_t start = 0, rank = 0; rank < count; start += kWarp) {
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

/// The block that finishes a row last scales all of it.
template <class Real>
__device__ void normalize_if_last(Real* out, int64_t width, uint32_t* finished, unsigned slabs,
                                  Crew block) {
  __threadfence();
  __syncthreads();
  if (__syncthreads_or(threadIdx.x == 0 && atomicAdd(finished, 1U) == slabs - 1) == 0) return;
  __threadfence();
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
    pool_slabs(const Pooling pooling, unsigned slabs, uint32_t* finished) {
  __shared__ Quad<double> by_warp[kWarps][kWarp];
  const Crew block(kThreads);
  const int64_t width = pooling.tokens.width;
  const int64_t row = blockIdx.x / slabs;
  const int64_t first = int64_t{blockIdx.x % slabs} * kSlabColumns;
  const int64_t count = count_tokens(pooling, row, block);
  const TokenWeights weights(pooling.mode, pooling.normalize, count);
  by_warp[threadIdx.x / kWarp][threadIdx.x % kWarp] =
      pool_tokens<T, IsMax>(pooling, row, first + threadIdx.x % kWarp * kQuad, count, weights);
  __syncthreads();

  const int column = threadIdx.x % kSlabColumns;
  double pooled = weights.start();
#pragma unroll
  for (const auto& quads : by_warp) {
    const double part = quads[column / kQuad].values[column % kQuad];
    pooled = IsMax ? Pooled<T>::most(pooled, part) : pooled + part;
  }
  auto* out = static_cast<RealFor<T>*>(pooling.out) + row * width;
  if (threadIdx.x < kSlabColumns && first + column < width)
    out[first + column] = weights.finish(pooled);
  if (pooling.normalize) normalize_if_last(out, width, finished + row, slabs, block);
}

}  // namespace

void CudaQueue::pool(const Pooling& pooling) {
  const unsigned slabs = blocks_for(pooling.tokens.width, kSlabColumns);
  const int64_t bytes = pooling.batch * sizeof(uint32_t);
  const Buffer finished = pooling.normalize ? allocate(bytes, Use::scratch) : nullptr;
  if (finished) fill(finished.get(), 0, bytes);
  with_stored_type(pooling.tokens.dtype, [&](auto element) {
    using T = decltype(element);
    launch("pool", pooling.mode == PoolMode::max ? pool_slabs<T, true> : pool_slabs<T, false>,
           {blocks_for(pooling.batch * slabs, 1), kThreads}, pooling, slabs,
           static_cast<uint32_t*>(finished.get()));
  });
}

}  // namespace nearmost::cuda
