// Builds segments: survey the rows, sort them by norm, and encode them tile by tile.
#include "search/segment.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "ops/frame.hpp"
#include "search/plan.hpp"
#include "search/sketcher.hpp"

namespace nearmost {
namespace {

TileOrder order_for(int64_t tiles) {
  constexpr double kGoldenFraction = 0.6180339887498949;
  auto step = static_cast<int64_t>(static_cast<double>(tiles) * kGoldenFraction);
  while (std::gcd(step, tiles) != 1) ++step;
  return {tiles, step};
}

/// Deals the rows of a run of tiles that hold copies of one row again, in the order of their ids.
void sort_copies(std::span<Slot* const> tiles, const std::vector<int64_t>& ids) {
  std::vector<uint32_t> rows;
  for (const Slot* tile : tiles) {
    for (int i = 0; i < kTileRows; ++i) rows.push_back(tile[i].row);
  }
  std::ranges::sort(rows, [&](uint32_t a, uint32_t b) { return ids[a] < ids[b]; });
  for (std::size_t i = 0; i < rows.size(); ++i) tiles[i / kTileRows][i % kTileRows].row = rows[i];
}

/// The sort was stable, so this is needed only where ids are not in the rows' order.
void sort_all_copies(Call& call, const SegmentView& view, const std::vector<Tile>& tiles,
                     const std::vector<int64_t>& tile_of_run) {
  const std::vector<int64_t> ids = call.download(view.ids, view.rows.count);
  std::vector<Slot> slots = call.download(view.slots, view.tile_count * kTileRows);
  std::vector<Slot*> copies;
  for (const int64_t tile : tile_of_run) {
    if (tiles[tile].copies_before != 0) {
      copies.push_back(&slots[tile * kTileRows]);
    } else {
      sort_copies(std::exchange(copies, {}), ids);
    }
  }
  sort_copies(copies, ids);
  call.queue().copy(view.slots, slots.data(), std::ssize(slots) * int64_t{sizeof(Slot)});
}

/// Turns the marks that `encode` left on tiles of repeated rows into counts.
void count_copies(Call& call, const Segment& segment, TileOrder order) {
  const SegmentView& view = segment.view;
  std::vector<Tile> tiles = call.download(view.tiles, view.tile_count);
  if (std::ranges::none_of(tiles, [](const Tile& tile) { return tile.copies_before != 0; })) return;

  std::vector<int64_t> tile_of_run(view.tile_count);
  for (int64_t tile = 0; tile < view.tile_count; ++tile) tile_of_run[order.run_of(tile)] = tile;
  if (!segment.ids_ascend) sort_all_copies(call, view, tiles, tile_of_run);
  uint32_t earlier = 0;
  for (const int64_t tile : tile_of_run) {
    uint32_t& copies = tiles[tile].copies_before;
    copies = std::exchange(earlier, copies != 0 ? earlier + kTileRows : 0) * copies;
  }
  call.queue().copy(view.tiles, tiles.data(), view.tile_count * int64_t{sizeof(Tile)});
}

template <class T>
T* add_array(Call& call, Segment& segment, int64_t count, Use use) {
  segment.encoded_bytes += count * int64_t{sizeof(T)};
  return call.allocate<T>(count, use, segment.owners);
}

}  // namespace

int64_t Segment::own_bytes() const { return encoded_bytes + (sketcher ? sketcher->bytes() : 0); }

Segments bare_segments(const Resident& rows, Formula formula) {
  Segments segments;
  for (int64_t first = 0; first < rows.matrix.count; first += kSegmentRows) {
    SegmentView view;
    view.rows = rows.matrix.slice(first, std::min(kSegmentRows, rows.matrix.count - first));
    view.first_row = first;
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
  if (view.rows.is_afar) {
    const Resident brought = gather(call, view.rows, Selection{0, count});
    const Matrix afar = std::exchange(view.rows, brought.matrix);
    segment = encode_segment(call, std::move(segment), use);
    view.rows = afar;
    return segment;
  }

  if (!is_product_metric(view.frame.metric)) {
    segment.inspected = inspect(call, {"data", view.rows, view.first_row}, view.frame.metric, use);
    segment.encoded_bytes = segment.inspected.terms ? count * int64_t{sizeof(RowTerms)} : 0;
    segment.is_encoded = true;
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
  const uint64_t bad_row = Call::read(queue, status.get()).first_bad_row;
  if (bad_row != Status::kNone) refuse_non_finite("data", bad_row);
  if (view.rows.width > kWidestEncoded) return segment;

  view.tile_count = divide_up(count, kTileRows);
  const int64_t slots = view.tile_count * kTileRows;
  view.codes =
      add_array<int8_t>(call, segment, slots * call.traits().code_bytes(view.rows.width), use);
  view.slots = add_array<Slot>(call, segment, slots, use);
  view.tiles = add_array<Tile>(call, segment, view.tile_count, use);
  const TileOrder order = order_for(view.tile_count);
  queue.sort(survey.keys, survey.order, count);
  queue.encode(view, survey, order);
  count_copies(call, segment, order);
  segment.is_encoded = true;
  segment.sketcher = Sketcher::of(call, view.rows, use);
  return segment;
}

void plant_tree(Call& call, Segment& segment, int64_t queries) {
  const Matrix& rows = segment.view.rows;
  const int64_t bytes = rows.count * Tree::bytes_per_row(rows.width);
  if (!tree_pays({queries, rows.count, rows.width, 1, 0, segment.formula.metric}, call.traits()) ||
      !call.fits(bytes))
    return;
  segment.tree = call.queue().plant(rows);
  segment.encoded_bytes += segment.tree->bytes();
}

Segments segments_for(Call& call, const Matrix& rows, Formula formula, Path path, int64_t queries,
                      const int64_t* ids) {
  Segments segments = bare_segments({rows, nullptr}, formula);
  const bool encodes = needs_encoding(formula.metric, path);
  const bool has_room = encodes && !rows.is_afar &&
                        call.fits(rows.count * code_bytes(call, rows.width) +
                                  std::min(rows.count, kSegmentRows) * kEncodingRowBytes);
  for (Segment& segment : segments) {
    segment.view.ids = ids != nullptr ? ids + segment.view.first_row : nullptr;
    segment.ids_ascend = ids == nullptr;
    segment.is_passing = encodes && !has_room;
    if (has_room) segment = encode_segment(call, segment, Use::scratch);
    if (has_room && path == Path::sieve) plant_tree(call, segment, queries);
  }
  return segments;
}

}  // namespace nearmost
