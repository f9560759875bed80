// Fills a distance matrix block by block.
#include "ops/blocks.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/element.hpp"
#include "runtime/staging.hpp"

namespace nearmost {
namespace {

// Measuring this many of a tile's pairs takes about as long as the whole tile does.
constexpr uint32_t kMostDoubts = 1024;
constexpr int64_t kSentBytes = int64_t{64} << 20;
// Larger blocks have fewer ragged ends, and take longer to stop.
constexpr int64_t kMostEntries = int64_t{1} << 30;
constexpr double kBlockSeconds = 0.25;

struct BlockShape {
  int64_t rows;
  int64_t columns;
};

/// The length of the fewest equal pieces, in whole tiles, that are each at most about `most`.
int64_t piece_of(int64_t length, int64_t most) {
  return std::min(
      round_up(divide_up(length, divide_up(length, std::max<int64_t>(most, 1))), kTileRows),
      length);
}

BlockShape block_shape(const Call& call, const DistanceMatrix& matrix, int64_t most_entries) {
  const int64_t rows = matrix.a.rows.count;
  const int64_t line_bytes = kSideValueBytes * round_up(matrix.a.rows.width + 1, kColumnPadding);
  const int64_t affordable = call.backend().pool().scratch_bytes(INT64_MAX) / 2 / line_bytes;
  const bool is_thin = std::min(matrix.all_rows, matrix.all_columns) <= call.traits().thin_rows &&
                       matrix.route.tiles &&
                       suits_thin_tiles(matrix.a.rows, matrix.b.rows, *matrix.route.tiles);
  const int64_t side = is_thin ? most_entries
                               : std::min(std::max(kSideBytes / line_bytes, kShortestSide),
                                          std::max<int64_t>(affordable, kTileRows));
  const int64_t usual_rows =
      std::min(round_up(rows, kTileRows), static_cast<int64_t>(std::sqrt(most_entries)));
  const int64_t columns = piece_of(matrix.b.rows.count, std::min(side, most_entries / usual_rows));
  return {piece_of(rows, std::min(side, most_entries / round_up(columns, kTileRows))), columns};
}

struct Doubts {
  bool some_tile_has_few = true;
  bool some_tile_has_many = true;
};

Doubts read_doubts(Call& call, const Pairs& pairs) {
  const std::vector<uint32_t> counts =
      call.download(pairs.doubts, pairs.tile_rows() * pairs.tile_columns());
  Doubts doubts{false, false};
  for (const uint32_t count : counts) {
    doubts.some_tile_has_few |= count != 0 && count <= pairs.most_doubts;
    doubts.some_tile_has_many |= count > pairs.most_doubts;
  }
  return doubts;
}

/// A side that tiles read transposed is copied, if pairs are measured from plain rows.
void measure_doubts(Call& call, Pairs pairs, const DistanceMatrix& matrix) {
  const auto plain = [&](const Matrix& rows) {
    if (call.traits().doubts_take_any_strides && !pairs.float64_entries) return Resident{rows, {}};
    return borrow(call, {"", rows, call.backend().memory()}, rows.dtype, Use::scratch);
  };
  const Resident a = plain(pairs.a.rows);
  const Resident b = plain(pairs.b.rows);
  pairs.a.rows = a.matrix;
  pairs.b.rows = b.matrix;
  call.queue().measure_pairs(pairs, matrix.formula, matrix.sign, Scope::doubted);
}

void fill_block(Call& call, Pairs pairs, const DistanceMatrix& matrix) {
  Queue& queue = call.queue();
  const Route& route = matrix.route;
  if (!route.tiles) return queue.measure_pairs(pairs, matrix.formula, matrix.sign, Scope::all);
  if (!route.tiles->ending.has_doubts) return queue.pairwise(pairs, *route.tiles, Scope::all);

  const int64_t tiles = pairs.tile_rows() * pairs.tile_columns();
  const auto doubts = call.allocate<uint32_t>(tiles, Use::scratch);
  queue.fill(doubts.get(), 0, tiles * int64_t{sizeof(uint32_t)});
  pairs.doubts = doubts.get();
  if (route.second) pairs.most_doubts = kMostDoubts;
  queue.pairwise(pairs, *route.tiles, Scope::all);

  // Where the counts can be read without a wait that the call would not make, most blocks end here.
  const bool may_look = !matrix.only_enqueues || call.backend().memory() == Memory::host();
  const Doubts found = may_look ? read_doubts(call, pairs) : Doubts{};
  const bool is_repeated = route.second && found.some_tile_has_many;
  if (is_repeated) queue.pairwise(pairs, *route.second, Scope::doubted);
  const bool some_may_remain = is_repeated && route.second->ending.has_doubts;
  if (some_may_remain) pairs.most_doubts = ~0U;
  if (found.some_tile_has_few || some_may_remain) measure_doubts(call, pairs, matrix);
}

}  // namespace

void fill_matrix(Call& call, const DistanceMatrix& matrix, Output& output) {
  const int64_t rows = matrix.a.rows.count;
  const int64_t columns = matrix.b.rows.count;
  const Route& route = matrix.route;
  call.stats().path =
      !route.tiles ? "pairs" : (route.tiles->step == Step::product ? "products" : "tiles");
  if (rows == 0 || columns == 0) return;

  const DType dtype = result_type(matrix.a.rows.dtype);
  const double pair_seconds =
      seconds_per_pair(matrix.formula.metric, matrix.a.rows.width, call.traits());
  const int64_t most_entries =
      output.is_direct()
          ? kMostEntries
          : std::max<int64_t>(call.backend().pool().scratch_bytes(kSentBytes) / size_of(dtype),
                              kTileRows * kTileRows);
  // A device that works on the caller's thread stops within a block, and needs no shorter ones.
  const double timely = call.backend().memory() == Memory::host()
                            ? static_cast<double>(kMostEntries) / 16
                            : kBlockSeconds / pair_seconds;
  const BlockShape shape = block_shape(
      call, matrix,
      static_cast<int64_t>(std::clamp<double>(timely, kTileRows * kTileRows, most_entries)));
  const Buffer room =
      !output.is_direct()
          ? call.queue().allocate(shape.rows * shape.columns * size_of(dtype), Use::scratch)
          : nullptr;

  const int64_t width = matrix.all_columns;
  for (int64_t row = 0; row < rows; row += shape.rows) {
    const int64_t diagonal = matrix.first_row + row - matrix.first_column;
    for (int64_t column = matrix.is_symmetric ? std::max<int64_t>(diagonal, 0) : 0;
         column < columns; column += shape.columns) {
      const Rectangle place{matrix.first_row + row, matrix.first_column + column,
                            std::min(shape.rows, rows - row),
                            std::min(shape.columns, columns - column)};
      Pairs pairs{matrix.a.slice(row, place.rows), matrix.b.slice(column, place.columns),
                  room.get(), place.columns, dtype == DType::float64};
      pairs.all_rows = matrix.all_rows;
      pairs.all_columns = matrix.all_columns;
      if (matrix.is_symmetric) pairs.diagonal = place.row - place.column;
      if (!room) {
        pairs.entries =
            static_cast<char*>(output.data()) + (place.row * width + place.column) * size_of(dtype);
        pairs.stride = width;
      }
      fill_block(call, pairs, matrix);
      if (room) output.send(room.get(), place, width);
      const auto entries = static_cast<double>(place.rows * place.columns);
      const int64_t rows_done = place.row + place.rows * (place.column + place.columns) / width;
      call.advance(static_cast<double>(rows_done),
                   matrix.only_enqueues ? 0 : entries * pair_seconds);
    }
  }
}

}  // namespace nearmost
