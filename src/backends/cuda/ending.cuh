// Turns sums into the entries of a distance matrix: one at a time, or a tile's from shared memory.
#pragma once

#include "backends/cuda/tile.cuh"

namespace nearmost::cuda {

inline __device__ __noinline__ void end_entry(const Pairs& pairs, const Ending& ending, int64_t i,
                                              int64_t j, float sum) {
  const float totals =
      static_cast<float>(pairs.a.terms_of(i).total) + static_cast<float>(pairs.b.terms_of(j).total);
  using Kind = Ending::Kind;
  float entry = 0;
  if (ending.kind == Kind::linear) entry = Ender<Kind::linear, float>(ending)(sum, totals);
  if (ending.kind == Kind::root) entry = Ender<Kind::root, float>(ending)(sum, totals);
  if (ending.kind == Kind::ratio) entry = Ender<Kind::ratio, float>(ending)(sum, totals);
  if (ending.kind == Kind::power_root) entry = Ender<Kind::power_root, float>(ending)(sum, totals);
  pairs.write(i, j, entry);
  if (isnan(entry) && ending.has_doubts && pairs.doubts != nullptr)
    atomicAdd(&pairs.doubts_in(i / kTileRows, j / kTileRows), 1U);
}

/// The spare columns move each line to other banks.
inline constexpr int kSumsStride = kTileRows + 8;

struct TilePlace {
  int64_t top;
  int64_t left;

  __device__ explicit TilePlace(const Pairs& pairs) {
    const auto columns = static_cast<unsigned>(pairs.tile_columns());
    top = int64_t{blockIdx.x / columns} * kTileRows;
    left = int64_t{blockIdx.x % columns} * kTileRows;
  }

  __device__ bool is_wanted(const Pairs& pairs) const {
    return pairs.is_wanted(top / kTileRows, left / kTileRows);
  }
};

/// Long sums are kept in the entries themselves between their parts.
struct Part {
  bool has_earlier = false;
  bool is_last = true;
};

/// The totals of a tile's rows, in shared memory.
template <class Real>
struct Totals {
  const Real* a;
  const Real* b;
};

/// The row whose terms this thread puts in shared memory: the first half of the block takes `a`.
__device__ inline int64_t own_row(const Pairs& pairs, TilePlace tile) {
  const bool is_a = threadIdx.x < kTileRows;
  return min((is_a ? tile.top : tile.left) + threadIdx.x % kTileRows,
             (is_a ? pairs.a : pairs.b).rows.count - 1);
}

__device__ inline double own_total(const Pairs& pairs, TilePlace tile) {
  return (threadIdx.x < kTileRows ? pairs.a : pairs.b).terms_of(own_row(pairs, tile)).total;
}

/// Ends `lines` lines from row `top` on.
template <Ending::Kind Form, class Real, class Entry>
__device__ void end_lines(const Pairs& pairs, const Ending& ending, const Real* sums,
                          Totals<Real> totals, int64_t top, int64_t left, int lines, Part part) {
  constexpr int kLinesAtOnce = kTileThreads / kWarp;
  const Ender<Form, Real> ender(ending);
  const int column = threadIdx.x % kWarp * kQuad;
  const auto columns = static_cast<int>(min(int64_t{kTileRows}, pairs.b.rows.count - left));
  const auto count = static_cast<int>(min(int64_t{lines}, pairs.a.rows.count - top));
  const int64_t stride = pairs.stride;
  Entry* const corner = static_cast<Entry*>(pairs.entries) + top * stride + left;
  const Quad<Real> b_totals = load_padded(totals.b, column);
  uint32_t doubts = 0;
#pragma unroll 2
  for (int line = threadIdx.x / kWarp; line < count; line += kLinesAtOnce) {
    Entry* entries = corner + line * stride;
    const Quad<Real> own = load_padded(sums, line * kSumsStride + column);
    const Real a_total = totals.a[line];
    Quad<Entry> quad = part.has_earlier
                           ? load_quad(entries, column, columns, has_whole_quads(entries, columns))
                           : Quad<Entry>{};
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      const Real sum = own.values[i] + quad.values[i];
      quad.values[i] = part.is_last ? ender(sum, a_total + b_totals.values[i]) : sum;
      doubts += isnan(quad.values[i]) && column + i < columns ? 1 : 0;
    }
    store_quad(entries, column, columns, quad);
  }
  if (doubts != 0 && part.is_last && ending.has_doubts && pairs.doubts != nullptr)
    atomicAdd(&pairs.doubts[blockIdx.x], doubts);
}

}  // namespace nearmost::cuda
