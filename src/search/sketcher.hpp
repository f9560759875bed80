// Whether a segment is worth sketching, at what width, and when.
#pragma once

#include <atomic>
#include <optional>

#include "runtime/turn.hpp"
#include "search/plan.hpp"
#include "search/segment.hpp"

namespace nearmost {

struct OwnedSketch {
  Sketch sketch;
  double survivors_per_neighbor = 0;  ///< that its bounds usually leave
  int64_t bytes = 0;
  std::vector<Buffer> owners{};
};

/// Of the segment's first `tiles` tiles, along these directions.
OwnedSketch make_sketch(Call& call, const SegmentView& segment, const Matrix& directions,
                        int64_t tiles, Use use);

/// Past this many rows to measure, one of the problem's queries is better off on the whole codes.
int64_t most_survivors(const Problem& problem, const Traits& traits);

/// A segment is sketched once its searches have cost more than that would, so an index that is
/// searched little never pays for it. Safe for any number of threads.
class Sketcher {
 public:
  /// Null unless the device, the rows' number and their width allow a sketch.
  static std::shared_ptr<Sketcher> of(const Call& call, const Matrix& rows, Use use);

  explicit Sketcher(Use use) : use_(use) {}

  /// Counts a search, and returns the sketch if that is quicker for it. `problem` is of this
  /// segment's rows.
  std::shared_ptr<const OwnedSketch> for_search(Call& call, const Segment& segment,
                                                const Problem& problem);

  /// While it fails most queries, the sketch is left out of more and more searches.
  void note_outcome(bool did_most_fail);

  int64_t bytes() const;

 private:
  Use use_;
  std::atomic<double> spent_ = 0;
  std::atomic<int> failures_ = 0;          ///< searches in a row
  std::atomic<int> resting_ = 0;           ///< searches to come
  Lazy<std::optional<OwnedSketch>> made_;  ///< empty if none pays
};

}  // namespace nearmost
