// sieve: int8 products of a tile of rows with some queries, tested in registers.
#include "backends/portable/tile.hpp"

namespace nearmost::portable {
namespace {

constexpr int kPatchSide = kTileRows / kSideThreads;

NEARMOST_KERNEL void write_gates(const Frame& frame, const Batch& batch, Gate* gates) {
  gates[thread_number()] = batch.gate(frame, thread_number());
}

/// No product reaches either end.
int threshold_of(const Gate& gate, const Tile& tile) {
  constexpr float kBeyond = 0x1p30F;
  return static_cast<int>(smaller(larger(least_product(gate, tile), -kBeyond), kBeyond));
}

/// A thread takes `queries` queries. Those vary fastest, so that a tile is read from memory once.
NEARMOST_KERNEL void sieve_tiles(const SegmentView& segment, const Batch& batch, const Gate* gates,
                                 int64_t first_tile, int queries) {
  const auto shares =
      static_cast<uint32_t>(divide_up(batch.queries.count, known(queries) * kSideThreads));
  const auto group = static_cast<uint32_t>(group_number());
  const int64_t number = first_tile + group / shares;
  const Tile tile = segment.tiles[number];
  if (is_redundant(tile, batch.copies_needed())) return;
  const uint32_t first_query = group % shares * queries * kSideThreads + thread_down();
  const int64_t first_slot = number * kTileRows + thread_across();

  Patch<int> patch{queries, kPatchSide};
  const Chunk* down = code_at(batch.codes, first_query, segment.rows.width);
  const Chunk* across = code_at(segment.codes, first_slot, segment.rows.width);
  const int end = chunks_in(segment.rows.width) * kTileRows;
  for (int at = 0; at < end; at += kTileRows) {
    patch.add([&](int i) { return down[at + i * kSideThreads]; },
              [&](int j) { return across[at + j * kSideThreads]; }, add_byte_products);
  }

#pragma unroll
  for (int i = 0; i < queries; ++i) {
    const uint32_t query = first_query + i * kSideThreads;
    const int threshold = threshold_of(gates[query], tile);
    int greatest = patch.sums[i][0];
#pragma unroll
    for (int j = 1; j < kPatchSide; ++j) greatest = larger(greatest, patch.sums[i][j]);
    for (int j = greatest >= threshold ? 0 : kPatchSide; j < kPatchSide; ++j) {
      const Survivor survivor{patch.sums[i][j],
                              static_cast<uint32_t>(first_slot + j * kSideThreads)};
      if (survivor.product >= threshold) append(batch.survivors, query, survivor);
    }
  }
}

}  // namespace

void PortableQueue::sieve(const SegmentView& segment, const Batch& batch, TileRange tiles) {
  const int64_t padded = round_up(batch.queries.count, kTileRows);
  Gate* gates = nullptr;
  const Buffer memory = scratch(padded, gates);
  launch(KERNEL(write_gates), threads_for(padded), segment.frame, batch, gates);
  const int queries = batch.queries.count <= 2 * kSideThreads ? 1 : kPatchSide;
  launch(KERNEL(sieve_tiles),
         {tiles.count * divide_up(batch.queries.count, queries * kSideThreads), kTileThreads},
         segment, batch, gates, tiles.first, queries);
}

}  // namespace nearmost::portable
