// mirror: copies a square matrix's upper triangle to its lower one.
#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kSide = 64;
constexpr int kThreads = 256;

template <class T>
__global__ void __launch_bounds__(kThreads) mirror_squares(Matrix matrix) {
  __shared__ T square[kSide][kSide + 1];
  if (blockIdx.x > blockIdx.y) return;
  const int64_t size = matrix.count;
  const int64_t top = int64_t{blockIdx.y} * kSide;
  const int64_t left = int64_t{blockIdx.x} * kSide;
  const int across = threadIdx.x % kSide;
#pragma unroll
  for (int down = threadIdx.x / kSide; down < kSide; down += kThreads / kSide) {
    if (top + across < size && left + down < size)
      square[down][across] = matrix.at<T>(left + down, top + across);
  }
  __syncthreads();
#pragma unroll
  for (int down = threadIdx.x / kSide; down < kSide; down += kThreads / kSide) {
    if (top + down < size && left + across < top + down)
      matrix.at<T>(top + down, left + across) = square[across][down];
  }
}

}  // namespace

void CudaQueue::mirror(const Matrix& square) {
  const unsigned squares = blocks_for(square.count, kSide);
  launch("mirror", square.dtype == DType::float64 ? mirror_squares<double> : mirror_squares<float>,
         {{squares, squares}, kThreads}, square);
}

}  // namespace nearmost::cuda
