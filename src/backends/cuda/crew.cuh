// Reductions over the threads that share a row.
#pragma once

#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {

/// A power of two of threads: part of a warp, or else the whole block. Each gets every result, with
/// the same bits.
class Crew {
 public:
  __device__ explicit Crew(int size) : size_(size) {}

  __device__ int size() const { return size_; }
  __device__ int member() const { return threadIdx.x & (size_ - 1); }

  template <class T>
  __device__ T sum(T value) const {
    return reduce(value, [](T a, T b) { return a + b; });
  }

  template <class T>
  __device__ T most(T value) const {
    return reduce(value, [](T a, T b) { return max(a, b); });
  }

  template <class T, class Combine>
  __device__ T reduce(T value, Combine combine) const {
    const int lanes = min(size_, kWarp);
    const unsigned mask = kAllLanes >> (kWarp - lanes) << (threadIdx.x % kWarp & -lanes);
    for (int distance = lanes / 2; distance > 0; distance /= 2)
      value = combine(value, __shfl_xor_sync(mask, value, distance));
    if (size_ <= kWarp) return value;

    __shared__ T by_warp[kWarp];
    __syncthreads();  // the last reduction's readers are done
    if (threadIdx.x % kWarp == 0) by_warp[threadIdx.x / kWarp] = value;
    __syncthreads();
    const int warps = size_ / kWarp;
    value = by_warp[threadIdx.x & (warps - 1)];
    for (int distance = warps / 2; distance > 0; distance /= 2)
      value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
    return value;
  }

 private:
  int size_;
};

}  // namespace nearmost::cuda
