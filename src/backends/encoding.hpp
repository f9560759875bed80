// What an encoded segment and a batch of encoded queries hold. bounds.hpp gives their meaning.
#pragma once

#include "core/matrix.hpp"
#include "core/portable.hpp"
#include "nearmost/metric.hpp"

namespace nearmost {

/// Rows are sorted by norm and cut into tiles, which share one scale and one first test.
inline constexpr int kTileRows = 128;
/// Centres and float copies of queries are padded with zeros to a multiple of this many columns.
inline constexpr int kColumnPadding = 32;
/// Past this width an int32 sum of int8 products could overflow.
inline constexpr int64_t kWidestEncoded = 65536;
/// The row of a slot that only fills up the last tile.
inline constexpr uint32_t kNoRow = 0xFFFFFFFF;

/// Places a row x at y = (weight * x - centre) * unit, near the origin and at a scale near 1.
struct Frame {
  Metric metric = Metric::euclidean;
  int64_t width = 0;
  const double* centre = nullptr;
  double centre_norm = 0;  ///< at least the true one
  double unit = 1;         ///< a power of two
};

/// What one pass over a placed row finds.
struct RowSummary {
  float squared_norm;
  float peak;  ///< the largest magnitude
};

/// The row in one place (slot) of a tile.
struct alignas(16) Slot {
  float squared_norm;  ///< of the decoded row
  float radius;        ///< at least the distance from the decoded row to the exactly placed one
  float scale;
  uint32_t row;
};

struct alignas(16) Tile {
  float base;
  float slope;
  float inverse_scale;
  /// If the tile holds copies of one row alone: how many more copies have lower ids. Else 0.
  uint32_t copies_before;
};

struct EncodedQuery {
  double weight;  ///< NaN if the query cannot be placed
  double offset;  ///< for dot: <weight * query, centre>
  float squared_norm;
  float radius;
  float scale;
  float drift;       ///< as `radius`, for the float32 copy
  int32_t code_sum;  ///< for kernels that store rows as unsigned bytes
  float ceiling;  ///< a limit that follows from unmeasured rows of this segment; at first infinite
};

/// A kernel sees one segment, whose rows have 32-bit numbers.
struct SegmentView {
  Matrix rows;
  int64_t first_row = 0;         ///< the number of its first row in the whole index
  const int64_t* ids = nullptr;  ///< by row; null where a row's id is its number in the index
  Frame frame;
  int64_t tile_count = 0;   ///< 0 if the segment is not encoded
  int8_t* codes = nullptr;  ///< in the back end's own layout
  Slot* slots = nullptr;
  Tile* tiles = nullptr;
  double* weights = nullptr;  ///< by row; null where all are 1

  NEARMOST_SHARED int64_t id_of(int64_t row) const {
    return ids != nullptr ? ids[row] : first_row + row;
  }
  NEARMOST_SHARED double weight(int64_t row) const { return weights != nullptr ? weights[row] : 1; }
};

/// Which run of kTileRows sorted rows each tile holds. `step` is coprime to the number of tiles
/// and near 0.618 of it, so that the first tiles, however many, are an even sample of the norms.
struct TileOrder {
  int64_t tiles = 0;
  int64_t step = 1;

  NEARMOST_SHARED int64_t run_of(int64_t tile) const { return tile * step % tiles; }
};

}  // namespace nearmost
