// The queue's plumbing: errors, the current device, copies and waits.
#include "backends/cuda/queue.cuh"

#include <algorithm>
#include <bit>

#include "core/message.hpp"
#include "nearmost/error.hpp"

namespace nearmost::cuda {

void check(cudaError_t error, std::string_view action) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // clears it, where the GPU can go on
  throw DeviceError(message("CUDA failed (", action, "): ", cudaGetErrorString(error)));
}

OnDevice::OnDevice(int index) : index_(index) {
  check(cudaGetDevice(&previous_), "starting the GPU");
  if (previous_ != index_) check(cudaSetDevice(index_), "starting the GPU");
}

OnDevice::~OnDevice() {
  if (previous_ != index_) cudaSetDevice(previous_);
}

Buffer CudaQueue::allocate(int64_t bytes, Use use) {
  return gpu_.pool->allocate(bytes, use, stream_);
}

void CudaQueue::copy(void* to, const void* from, int64_t bytes) {
  const OnDevice current(gpu_.index);
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copying");
  wait();
}

void CudaQueue::fill(void* to, uint8_t value, int64_t bytes) {
  const OnDevice current(gpu_.index);
  check(cudaMemsetAsync(to, value, bytes, stream_), "filling memory");
}

void CudaQueue::wait() {
  const OnDevice current(gpu_.index);
  check(cudaStreamSynchronize(stream_), "running kernels");
}

int CudaQueue::threads_per_query(const Batch& batch, int64_t wanted, int most) const {
  constexpr int64_t kThreadsPerMultiprocessor = 512;
  const int64_t spare = gpu_.multiprocessors * kThreadsPerMultiprocessor / batch.queries.count;
  const auto threads =
      static_cast<unsigned>(std::clamp<int64_t>(std::max(wanted, spare), kWarp, most));
  return static_cast<int>(std::bit_ceil(threads));
}

}  // namespace nearmost::cuda
