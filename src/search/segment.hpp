// Segments: runs of an index's rows, each encoded in a frame of its own.
#pragma once

#include <vector>

#include "backends/encoding.hpp"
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
};

using Segments = std::vector<Segment>;

/// Segments that only point at the rows, which can then be searched exhaustively alone.
Segments bare_segments(const Resident& rows, Formula formula, int64_t segment_rows = kSegmentRows);

/// Throws if a row is not one that the metric takes. Rows wider than kWidestEncoded, and those of
/// a metric that the sieve cannot bound, get no codes.
Segment encode_segment(Call& call, Segment bare, Use use);

}  // namespace nearmost
