// mirror: copies a square matrix's upper triangle to its lower one.
#include <algorithm>

#include "backends/cpu/queue.hpp"

namespace nearmost::cpu {
namespace {

// Squares go through a small buffer, so that both sides are taken a run of cache lines at a time.
constexpr int64_t kSide = 64;

template <class T>
void mirror_bands(void* data, int64_t size, int64_t begin, int64_t end) {
  T* entries = static_cast<T*>(data);
  T square[kSide][kSide + 1];
  for (int64_t top = begin * kSide; top < end * kSide; top += kSide) {
    const int64_t rows = std::min(kSide, size - top);
    for (int64_t left = 0; left <= top; left += kSide) {
      const int64_t columns = std::min(kSide, size - left);
      for (int64_t j = 0; j < columns; ++j)
        std::copy_n(entries + (left + j) * size + top, rows, square[j]);
      for (int64_t i = 0; i < rows; ++i) {
        T* line = entries + (top + i) * size + left;
        for (int64_t j = 0, stop = left == top ? i : columns; j < stop; ++j) line[j] = square[j][i];
      }
    }
  }
}

}  // namespace

void CpuQueue::mirror(void* entries, int64_t size, bool is_float64) {
  const auto kernel = is_float64 ? mirror_bands<double> : mirror_bands<float>;
  parallel(divide_up(size, kSide), static_cast<double>(size * kSide) / 2,
           [&](int64_t begin, int64_t end) { kernel(entries, size, begin, end); });
}

}  // namespace nearmost::cpu
