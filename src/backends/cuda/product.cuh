// What the two int8 product kernels ask of a *job*, which says what to do with the products.
//
// All tensor-core instructions leave products in the same *fragment*: of 16 queries by 8 rows,
// lane l holds queries l / 4 and l / 4 + 8 (its two halves) against rows 2 (l % 4) and the next.
// A *stripe* is 16 queries against a tile of rows.
//
// A job has `Terms` for each tile, `operands(block_queries)`, `room_bytes()` of shared memory for
// each warp, and a `Tester<Stripes>`, made from the job, `block_queries`, the warp's first query in
// its block and its room. For each stripe and tile, a tester's `prepare` runs while the products
// are under way, and `test` takes them. `finish` comes last.
#pragma once

#include "backends/cuda/codes.cuh"
#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {

inline constexpr int kFragmentQueries = 16;
inline constexpr int kFragmentRows = 8;
inline constexpr int kFragmentSums = 4;
inline constexpr int kTileFragments = kTileRows / kFragmentRows;
inline constexpr int kTileSums = kTileFragments * kFragmentSums;

/// What one block multiplies.
template <class Terms>
struct Operands {
  const int8_t* queries;
  int query_count;  ///< the block has no work unless it is above 0
  const int8_t* rows;
  int tiles;
  const Terms* terms;  ///< by tile
};

}  // namespace nearmost::cuda
