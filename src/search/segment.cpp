// Builds segments: survey the rows, sort them by norm, and encode them tile by tile.
#include "search/segment.hpp"

#include <algorithm>
#include <numeric>

#include "ops/frame.hpp"

namespace nearmost {
namespace {

TileOrder order_for(int64_t tiles) {
  constexpr double kGoldenFraction = 0.6180339887498949;
  auto step = static_cast<int64_t>(static_cast<double>(tiles) * kGoldenFraction);
  while (std::gcd(step, tiles) != 1) ++step;
  return {tiles, step};
}

/// Turns the marks that `encode` left on tiles of repeated rows into counts.
void count_copies(Call& call, const SegmentView& view, TileOrder order) {
  std::vector<Tile> tiles(view.tile_count);
  const int64_t bytes = view.tile_count * int64_t{sizeof(Tile)};
  call.queue().copy(tiles.data(), view.tiles, bytes);
  if (std::none_of(tiles.begin(), tiles.end(),
                   [](const Tile& tile) { return tile.copies_before != 0; }))
    return;

  std::vector<Tile*> by_run(view.tile_count);
  for (int64_t tile = 0; tile < view.tile_count; ++tile) by_run[order.run_of(tile)] = &tiles[tile];
  // The sort is stable, so copies that come earlier have lower ids.
  for (int64_t run = 1; run < view.tile_count; ++run) {
    const uint32_t earlier = by_run[run - 1]->copies_before;
    if (by_run[run]->copies_before != 0 && earlier != 0)
      by_run[run]->copies_before = earlier + kTileRows;
  }
  call.queue().copy(view.tiles, tiles.data(), bytes);
}

template <class T>
T* add_array(Call& call, Segment& segment, int64_t count, Use use) {
  const auto array = call.allocate<T>(count, use);
  segment.owners.push_back(array);
  segment.encoded_bytes += count * int64_t{sizeof(T)};
  return array.get();
}

}  // namespace

Segments bare_segments(const Resident& rows, Formula formula, int64_t segment_rows) {
  Segments segments;
  for (int64_t first = 0; first < rows.matrix.count; first += segment_rows) {
    SegmentView view;
    view.rows = rows.matrix.slice(first, std::min(segment_rows, rows.matrix.count - first));
    view.first_id = first;
    view.frame.metric = formula.metric;
    segments.push_back({view, formula, {}, {rows.owner}});
  }
  return segments;
}

Segment encode_segment(Call& call, Segment bare, Use use) {
  Segment segment = std::move(bare);
  SegmentView& view = segment.view;
  Queue& queue = call.queue();
  const int64_t count = view.rows.count;

  if (!is_product_metric(view.frame.metric)) {
    segment.inspected = inspect(call, {"data", view.rows, view.first_id}, view.frame.metric, use);
    segment.encoded_bytes = segment.inspected.terms ? count * int64_t{sizeof(RowTerms)} : 0;
    return segment;
  }

  const OwnedFrame frame = choose_frame(call, view.rows, view.frame.metric, use);
  view.frame = frame.frame;
  segment.owners.push_back(frame.centre);
  if (view.frame.metric == Metric::cosine)
    view.weights = add_array<double>(call, segment, count, use);

  const auto summaries = call.allocate<RowSummary>(count, Use::scratch);
  const auto keys = call.allocate<uint64_t>(count, Use::scratch);
  const auto ranks = call.allocate<uint32_t>(count, Use::scratch);
  const auto status = call.make_status();
  const Survey survey{summaries.get(), keys.get(), ranks.get(), status.get()};
  queue.survey(view, survey);
  const uint64_t bad_row = Call::read(queue, status.get()).first_bad_id;
  if (bad_row != Status::kNone) refuse_non_finite("data", bad_row);
  if (view.rows.width > kWidestEncoded) return segment;

  view.tile_count = divide_up(count, kTileRows);
  const int64_t slots = view.tile_count * kTileRows;
  view.codes = add_array<int8_t>(
      call, segment, slots * round_up(view.rows.width, call.traits().code_padding), use);
  view.slots = add_array<Slot>(call, segment, slots, use);
  view.tiles = add_array<Tile>(call, segment, view.tile_count, use);
  const TileOrder order = order_for(view.tile_count);
  queue.sort(survey.keys, survey.order, count);
  queue.encode(view, survey, order);
  count_copies(call, view, order);
  return segment;
}

}  // namespace nearmost
