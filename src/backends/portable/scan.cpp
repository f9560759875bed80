// scan: the direct path's float32 tile, with its test applied in registers.
#include <algorithm>

#include "backends/portable/tile.hpp"

namespace nearmost::portable {
namespace {

constexpr int kPatchRows = 4;
constexpr int kPatchColumns = kTileRows / kSideThreads;

NEARMOST_KERNEL void write_reaches(const Frame& frame, const Batch& batch, float* reaches) {
  const int64_t query = thread_number();
  if (query < batch.queries.count)
    reaches[query] = batch.limit(frame, query) + batch.encoded[query].drift;
}

/// `rows` are those of the tiles from `first_tile` on.
NEARMOST_KERNEL void scan_tiles(const SegmentView& segment, const Batch& batch,
                                const Lines& queries, const Lines& rows, int64_t first_tile,
                                const float* reaches, bool is_dot) {
  const int64_t shares = divide_up(batch.queries.count, kPatchRows * kSideThreads);
  const int64_t tile = first_tile + group_number() / shares;
  const int64_t top = group_number() % shares * kPatchRows * kSideThreads;
  if (is_redundant(segment.tiles[tile], batch.copies_needed())) return;
  Patch<float> patch{kPatchRows, kPatchColumns};
  add_quads(patch, known(is_dot) ? Step::product : Step::squares, 0.0F, queries, top, rows,
            (tile - first_tile) * kTileRows, 0,
            static_cast<int>(divide_up(segment.rows.width, kQuad)));

  const auto query_of = [&](int i) { return top + thread_down() + i * kSideThreads; };
  const Slot* slots = segment.slots + tile * kTileRows + thread_across();
  uint32_t kept = 0;
  patch.for_each([&](int i, int j, float sum) {
    const float bound =
        direct_bound(segment.frame, reaches[smaller(query_of(i), batch.queries.count - 1)],
                     direct_allowance(segment.frame, slots[j * kSideThreads]));
    kept |= (is_dot ? -sum : sum) <= bound ? 1U << (i * kPatchColumns + j) : 0;
  });
  for (; kept != 0; kept &= kept - 1) {
    const int pair = count_bits((kept - 1) & ~kept);
    const int64_t query = query_of(pair / kPatchColumns);
    const uint32_t row = slots[pair % kPatchColumns * kSideThreads].row;
    if (query < batch.queries.count && row != kNoRow &&
        !loses_tie(batch.encoded[query], segment.id_of(row), batch.worst(query)))
      append(batch.chosen, query, row);
  }
}

}  // namespace

void PortableQueue::scan(const SegmentView& segment, const Batch& batch, TileRange tiles) {
  const Frame& frame = segment.frame;
  const int64_t count = batch.queries.count;
  float* reaches = nullptr;
  const Buffer memory = scratch(count, reaches);
  launch(KERNEL(write_reaches), threads_for(count), frame, batch, reaches);
  Lines queries;
  const Buffer placed_queries = place(
      {{batch.placed, DType::float32, count, frame.width, batch.padded_width}}, count, queries);

  Placing placing{segment.rows, DType::float32, false, segment.weights, 1,
                  frame.centre, frame.unit};
  const int64_t most = lines_in_scratch(placing) / kTileRows;
  for (int64_t first = tiles.first; first < tiles.first + tiles.count; first += most) {
    const int64_t taken = std::min(most, tiles.first + tiles.count - first);
    placing.slots = segment.slots + first * kTileRows;
    Lines rows;
    const Buffer placed_rows = place(placing, taken * kTileRows, rows);
    launch(KERNEL(scan_tiles), {taken * divide_up(count, kPatchRows * kSideThreads), kTileThreads},
           segment, batch, queries, rows, first, reaches, frame.metric == Metric::dot);
  }
}

}  // namespace nearmost::portable
