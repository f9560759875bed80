// Turns a tile's sums, laid out in shared memory, into its entries. Both tile kernels end here.
#pragma once

#include "backends/cuda/tile.cuh"

namespace nearmost::cuda {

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

  __device__ bool is_wanted(const Pairs& pairs) const { return pairs.is_wanted(top / kTileRows, left / kTileRows); }
};

/// Long sums are kept in the entries themselves between their parts.
struct Part {
  bool has_earlier = false;
  bool is_last = true;
};

/// Ends `lines` lines from row `top` on. `a_totals` are theirs.
template <Ending::Kind Form, class Real, class Entry>
__device__ void end_lines(const Pairs& pairs, const Ending& ending, const Real* sums, const Real* a_totals, int64_t top, int64_t left, int lines, Part part) {
  constexpr int kLinesAtOnce = kTileThreads / kTileRows;
  const int column = threadIdx.x % kTileRows;
  if (left + column >= pairs.b.rows.count) return;
  const auto b_total = static_cast<Real>(pairs.b.terms_of(left + column).total);
  const auto count = static_cast<int>(min(int64_t{lines}, pairs.a.rows.count - top));
  int line = threadIdx.x / kTileRows;
  Entry* entry = static_cast<Entry*>(pairs.entries) + (top + line) * pairs.stride + left + column;
  uint32_t doubts = 0;
#pragma unroll 4
  for (; line < count; line += kLinesAtOnce, entry += kLinesAtOnce * pairs.stride) {
    const Real sum = sums[line * kSumsStride + column] + (part.has_earlier ? *entry : 0);
    const Real value = part.is_last ? ending.apply<Form>(sum, a_totals[line] + b_total) : sum;
    *entry = value;
    doubts += value != value ? 1 : 0;
  }
  if (doubts != 0 && part.is_last && ending.has_doubts && pairs.doubts != nullptr) atomicAdd(&pairs.doubts[blockIdx.x], doubts);
}

}  // namespace nearmost::cuda
