// A graph's links on the host: the same whichever device built it or will walk it.
#pragma once

#include <vector>

#include "backends/walking.hpp"

namespace nearmost {

/// As Level, with empty arrays for its null ones.
struct LevelLinks {
  std::vector<uint32_t> links{};
  std::vector<int64_t> offsets{};
  int64_t degree = 0;
  std::vector<uint32_t> rows{};
  std::vector<uint32_t> below{};
};

struct Topology {
  std::vector<LevelLinks> levels;
  std::vector<uint32_t> starts;
  std::vector<uint32_t> copies;
  /// If so, only the upper levels lead from one cluster to another, and a walk takes more care
  /// there.
  bool is_in_pieces = false;
};

}  // namespace nearmost
