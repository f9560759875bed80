// mirror: copies a square matrix's upper triangle to its lower one.
#include "backends/portable/tile.hpp"

namespace nearmost::portable {
namespace {

NEARMOST_KERNEL void mirror_squares(const Matrix& matrix) {
  const int64_t squares = divide_up(matrix.count, kSideThreads);
  const int64_t row = group_number() / squares * kSideThreads + thread_down();
  const int64_t column = group_number() % squares * kSideThreads + thread_across();
  if (row >= matrix.count || column >= row) return;
  if (known(matrix.dtype) == DType::float64) {
    matrix.at<uint64_t>(row, column) = matrix.at<uint64_t>(column, row);
  } else {
    matrix.at<uint32_t>(row, column) = matrix.at<uint32_t>(column, row);
  }
}

}  // namespace

void PortableQueue::mirror(const Matrix& square) {
  const int64_t squares = divide_up(square.count, kSideThreads);
  launch(KERNEL(mirror_squares), {squares * squares, kTileThreads}, square);
}

}  // namespace nearmost::portable
