// Segments: runs of an index's rows, each encoded in a frame of its own.
#pragma once

#include <vector>

#include "backends/encoding.hpp"
#include "nearmost/search.hpp"
#include "ops/route.hpp"
#include "runtime/call.hpp"
#include "runtime/staging.hpp"

namespace nearmost {

/// Bounds the scratch that encoding takes, and keeps slot numbers far inside 32 bits.
inline constexpr int64_t kSegmentRows = int64_t{1} << 24;

/// Immutable, so a copy of a list of segments is a snapshot.
struct Segment {
  SegmentView view;
  Formula formula;
  Inspected inspected{};  ///< for a metric that the sieve cannot bound, in place of codes
  std::vector<Buffer> owners{};
  int64_t encoded_bytes = 0;
  bool is_encoded = false;  ///< if not, every path measures all of its rows
  bool ids_ascend = true;   ///< and are above those of the segments before it
};

using Segments = std::vector<Segment>;

/// Segments that only point at the rows, which can then be searched exhaustively alone.
Segments bare_segments(const Resident& rows, Formula formula, int64_t segment_rows = kSegmentRows);

/// Throws if a row is not one that the metric takes. Rows wider than kWidestEncoded, and those of
/// a metric that the sieve cannot bound, get no codes.
Segment encode_segment(Call& call, Segment bare, Use use);

/// For one search: bare if `path` is exhaustive, and else encoded in scratch.
Segments segments_for(Call& call, const Matrix& rows, Formula formula, Path path,
                      const int64_t* ids = nullptr);

}  // namespace nearmost
