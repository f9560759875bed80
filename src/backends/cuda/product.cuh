// What the two int8 product kernels ask of a *job*, which says what to do with the products.
//
// All tensor-core instructions leave products in the same *fragment*: of 16 queries by 8 rows,
// lane l holds queries l / 4 and l / 4 + 8 (its two halves) against rows 2 (l % 4) and the next.
// A *stripe* is 16 queries against a tile of rows.
//
// A job is cut into *items*, each of a block's worth of queries. It has `Terms` for each tile,
// `operands(item, block_queries)`, `room_bytes()` of shared memory for each warp, and a
// `Tester<Stripes>`, made from the job, a Seat and the warp's room. For each stripe and tile, a
// tester's `prepare` runs while the products are under way, and `test` takes them. `finish` comes
// last.
#pragma once

#include "backends/cuda/codes.cuh"
#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {

inline constexpr int kFragmentQueries = 16;
inline constexpr int kFragmentRows = 8;
inline constexpr int kFragmentSums = 4;
inline constexpr int kTileFragments = kTileRows / kFragmentRows;
inline constexpr int kTileSums = kTileFragments * kFragmentSums;

/// A warp's queries in an item.
struct Seat {
  unsigned item;
  int block_queries;
  int first;
};

/// What an item multiplies.
template <class Terms>
struct Operands {
  const int8_t* queries;
  int query_count;  ///< there is no work unless it is above 0
  const int8_t* rows;
  int tiles;
  const Terms* terms;  ///< by tile
};

}  // namespace nearmost::cuda
