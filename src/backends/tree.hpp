// A tree over a segment's rows. In a few dimensions it takes the sieve's place, since it rules out
// nearly all rows without reading them.
#pragma once

#include "backends/batch.hpp"

namespace nearmost {

/// For the euclidean metrics. It is immutable.
class Tree {
 public:
  Tree() = default;
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;
  virtual ~Tree() = default;

  /// While it is built.
  static int64_t bytes_per_row(int64_t width) { return 16 * width + 24; }

  virtual int64_t bytes() const = 0;
};

}  // namespace nearmost
