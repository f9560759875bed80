// Segments: runs of an index's rows, each encoded in a frame of its own.
#pragma once

#include <vector>

#include "backends/encoding.hpp"
#include "nearmost/search.hpp"
#include "ops/inspect.hpp"
#include "runtime/call.hpp"
#include "runtime/staging.hpp"

namespace nearmost {

/// Bounds the scratch that encoding takes, and keeps slot numbers far inside 32 bits.
inline constexpr int64_t kSegmentRows = int64_t{1} << 24;

/// The scratch that encoding takes for each row.
inline constexpr int64_t kEncodingRowBytes = 64;

/// What an encoded segment keeps for each row, at most.
inline int64_t code_bytes(const Call& call, int64_t width) {
  return call.traits().code_bytes(width) + int64_t{sizeof(Slot) + sizeof(double)} + 1;
}

/// Measuring finds bad rows too, if the metric lets NaN through.
inline bool needs_encoding(Metric metric, Path path) {
  return path != Path::exhaustive || !is_product_metric(metric);
}

class Sketcher;
struct OwnedSketch;

/// Immutable, so a copy of a list of segments is a snapshot.
struct Segment {
  SegmentView view;
  Formula formula;
  Inspected inspected{};  ///< for a metric that the sieve cannot bound, in place of codes
  std::vector<Buffer> owners{};
  int64_t encoded_bytes = 0;
  bool is_encoded = false;             ///< if not, every path measures all of its rows
  bool ids_ascend = true;              ///< and are above those of the segments before it
  std::shared_ptr<const Tree> tree{};  ///< if there is one, it takes the sieve's place
  bool is_passing = false;  ///< with no room for its codes: each search encodes it piece by piece
  std::shared_ptr<Sketcher> sketcher{};         ///< null where no sketch could pay
  std::shared_ptr<const OwnedSketch> sketch{};  ///< for one search, in the codes' place

  int64_t own_bytes() const;
};

using Segments = std::vector<Segment>;

/// Segments that only point at the rows, which can then be searched exhaustively alone.
Segments bare_segments(const Resident& rows, Formula formula);

/// Throws if a row is not one that the metric takes. Rows wider than kWidestEncoded, and those of
/// a metric that the sieve cannot bound, get no codes. Rows that are afar are brought for the
/// while.
Segment encode_segment(Call& call, Segment bare, Use use);

/// Gives an encoded segment a tree, if so many queries repay it and there is room.
void plant_tree(Call& call, Segment& segment, int64_t queries);

/// For one search of so many queries on this path: encoded in scratch if it needs that, or if there
/// is no room, passing.
Segments segments_for(Call& call, const Matrix& rows, Formula formula, Path path, int64_t queries,
                      const int64_t* ids = nullptr);

}  // namespace nearmost
