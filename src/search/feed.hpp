// Hands a search its segments one after another, when some are not ready on the device. Those pass
// through it in pieces, each encoded as it arrives.
#pragma once

#include "runtime/conveyor.hpp"
#include "search/segment.hpp"

namespace nearmost {

class Feed {
 public:
  /// Whether a search on this path cannot take the segments as they are.
  static bool is_needed(const Segments& segments, Path path);

  Feed(Call& call, const Segments& segments, Path path);

  int64_t size() const { return std::ssize(turns_); }

  /// Valid until the next.
  const Segment& at(int64_t turn);

  /// For a search that must go over the same rows again, on another path.
  void change_path(Path path);

 private:
  struct Turn {
    const Segment* segment;
    std::optional<std::size_t> piece;  ///< none if the segment is taken whole
  };

  void plan();

  Call& call_;
  const Segments& segments_;
  Path path_;
  std::vector<Turn> turns_;
  std::optional<Conveyor> conveyor_;
  Segment current_;
};

}  // namespace nearmost
