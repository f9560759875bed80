// The register tile: a block takes kTileRows rows of each side, and a thread kSide by kSide pairs.
#pragma once

#include "backends/cuda/rows.cuh"

namespace nearmost::cuda {

inline constexpr int kSide = 8;
inline constexpr int kThreadsPerSide = kTileRows / kSide;
inline constexpr int kTileThreads = kThreadsPerSide * kThreadsPerSide;
inline constexpr int kLineQuads = kTeamLanes;
/// Sums leave the registers after this many columns, so that no chain is long.
inline constexpr int kChainColumns = 128;
static_assert(kWidestFloat32 <= 32 * kChainColumns);

/// kColumnPadding columns of each line. The spare quad moves each line to other banks.
template <class Value>
using Lines = Quad<Value>[kTileRows][kLineQuads + 1];

__device__ inline int a_line(int i) { return threadIdx.x / kThreadsPerSide + i * kThreadsPerSide; }
__device__ inline int b_line(int j) { return threadIdx.x % kThreadsPerSide + j * kThreadsPerSide; }

__device__ inline float raise(float size, float p) { return exp2f(p * __log2f(size)); }
__device__ __noinline__ inline double raise(double size, double p) { return pow(size, p); }

template <Step Kind, class Value>
__device__ __forceinline__ Value step(Value sum, Value a, Value b, Value p) {
  if constexpr (Kind == Step::product) return fma(a, b, sum);
  if constexpr (Kind == Step::squares) return fma(a - b, a - b, sum);
  if constexpr (Kind == Step::absolute) return sum + fabs(a - b);
  if constexpr (Kind == Step::largest) return fmax(sum, fabs(a - b));
  if constexpr (Kind == Step::unequal) return a != b ? sum + 1 : sum;
  if constexpr (Kind == Step::power) return sum + raise(fabs(a - b), p);
  if constexpr (Kind == Step::bits) return sum + __popc(a ^ b);
}

/// Adds the lines' columns, of which `columns` or more are left, to the sums.
template <Step Kind, class Value>
__device__ __forceinline__ void accumulate_tile(const Lines<Value>& a, const Lines<Value>& b,
                                                int64_t columns, Value p,
                                                Value (&sums)[kSide][kSide]) {
  const auto quads = static_cast<int>(divide_up(min(columns, int64_t{kColumnPadding}), kQuad));
#pragma unroll 1
  for (int quad = 0; quad < quads; ++quad) {
    Quad<Value> b_quads[kSide];
#pragma unroll
    for (int j = 0; j < kSide; ++j) b_quads[j] = b[b_line(j)][quad];
#pragma unroll
    for (int i = 0; i < kSide; ++i) {
      const Quad<Value> a_quad = a[a_line(i)][quad];
#pragma unroll
      for (int c = 0; c < kQuad; ++c) {
#pragma unroll
        for (int j = 0; j < kSide; ++j)
          sums[i][j] = step<Kind>(sums[i][j], a_quad.values[c], b_quads[j].values[c], p);
      }
    }
  }
}

}  // namespace nearmost::cuda
