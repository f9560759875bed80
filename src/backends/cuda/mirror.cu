// mirror: copies a square matrix's upper triangle to its lower one.
#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kSide = 64;
constexpr int kThreads = 256;

template <class T>
__global__ void __launch_bounds__(kThreads) mirror_squares(void* data, int64_t size) {
  __shared__ T square[kSide][kSide + 1];
  if (blockIdx.x > blockIdx.y) return;
  T* entries = static_cast<T*>(data);
  const int64_t top = int64_t{blockIdx.y} * kSide;
  const int64_t left = int64_t{blockIdx.x} * kSide;
  const int across = threadIdx.x % kSide;
#pragma unroll
  for (int down = threadIdx.x / kSide; down < kSide; down += kThreads / kSide) {
    if (top + across < size && left + down < size)
      square[down][across] = entries[(left + down) * size + top + across];
  }
  __syncthreads();
#pragma unroll
  for (int down = threadIdx.x / kSide; down < kSide; down += kThreads / kSide) {
    if (top + down < size && left + across < top + down)
      entries[(top + down) * size + left + across] = square[across][down];
  }
}

}  // namespace

void CudaQueue::mirror(void* entries, int64_t size, bool is_float64) {
  const unsigned squares = blocks_for(size, kSide);
  launch("mirror", is_float64 ? mirror_squares<double> : mirror_squares<float>,
         {{squares, squares}, kThreads}, entries, size);
}

}  // namespace nearmost::cuda
