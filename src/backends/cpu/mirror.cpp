// mirror: copies a square matrix's upper triangle to its lower one.
#include <algorithm>

#include "backends/cpu/queue.hpp"

namespace nearmost::cpu {
namespace {

// Squares go through a small buffer, so that both sides are taken a run of cache lines at a time.
constexpr int64_t kSide = 64;

template <class T>
void mirror_bands(const Matrix matrix, int64_t begin, int64_t end) {
  T square[kSide][kSide + 1];
  for (int64_t top = begin * kSide; top < end * kSide; top += kSide) {
    const int64_t rows = std::min(kSide, matrix.count - top);
    for (int64_t left = 0; left <= top; left += kSide) {
      const int64_t columns = std::min(kSide, matrix.count - left);
      for (int64_t j = 0; j < columns; ++j) {
        for (int64_t i = 0; i < rows; ++i) square[j][i] = matrix.at<T>(left + j, top + i);
      }
      for (int64_t i = 0; i < rows; ++i) {
        for (int64_t j = 0, stop = left == top ? i : columns; j < stop; ++j)
          matrix.at<T>(top + i, left + j) = square[j][i];
      }
    }
  }
}

}  // namespace

void CpuQueue::mirror(const Matrix& square) {
  const auto kernel = square.dtype == DType::float64 ? mirror_bands<double> : mirror_bands<float>;
  parallel(divide_up(square.count, kSide), static_cast<double>(square.count * kSide) / 2,
           [&](int64_t begin, int64_t end) { kernel(square, begin, end); });
}

}  // namespace nearmost::cpu
