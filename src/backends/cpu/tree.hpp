// A k-d tree over a segment's rows. In a few dimensions it takes the sieve's place on the CPU,
// since it rules out nearly all rows without reading them.
#pragma once

#include <vector>

#include "backends/backend.hpp"

namespace nearmost::cpu {

class Tree {
 public:
  static constexpr int kWidest = 10;

  static bool can_take(Metric metric, int64_t width) {
    return is_euclidean(metric) && width <= kWidest;
  }
  /// While it is built.
  static int64_t bytes_per_row(int64_t width) { return 16 * width + 24; }

  /// The rows are finite, and `queue` is the CPU's.
  Tree(Queue& queue, const Matrix& rows, const Checkpoint& checkpoint);

  int64_t bytes() const {
    return count_ * (width_ * int64_t{sizeof(double)} + int64_t{sizeof(uint32_t)});
  }

  /// Fills `chosen` with the rows that could be among each query's best. A query for which they are
  /// too many overflows instead.
  void choose(const SegmentView& segment, const Batch& batch, const Checkpoint& checkpoint) const;

 private:
  friend class Descent;

  /// The rows before the middle of a node's are at most `value` in that column, and the others at
  /// least.
  struct Split {
    double value;
    int column;
  };

  /// Where the rows of a level's `node`-th node start.
  int64_t start_of(int level, int64_t node) const { return node * count_ >> level; }

  int64_t count_;
  int width_;
  int depth_ = 0;
  std::vector<Split> splits_;  ///< node i has the children 2i and 2i + 1, from 1
  Buffer columns_;             ///< float64 [width][count], in the leaves' order
  Buffer rows_;                ///< uint32: which row each is
};

}  // namespace nearmost::cpu
