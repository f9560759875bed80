// A GPU's stream-ordered memory.
#include "backends/cuda/memory_pool.cuh"

#include <algorithm>

#include "backends/cuda/queue.cuh"
#include "core/message.hpp"
#include "nearmost/error.hpp"

namespace nearmost::cuda {

MemoryPool::MemoryPool(int device, int64_t total_bytes)
    : device_(device),
      scratch_bytes_(std::clamp(total_bytes / 32, int64_t{64} << 20, int64_t{1} << 30)) {}

Buffer MemoryPool::allocate(int64_t bytes, Use use, cudaStream_t stream) {
  const OnDevice current(device_);
  const std::lock_guard lock(mutex_);
  if (pool_ == nullptr) {
    cudaMemPoolProps where{};
    where.allocType = cudaMemAllocationTypePinned;
    where.location.type = cudaMemLocationTypeDevice;
    where.location.id = device_;
    check(cudaMemPoolCreate(&pool_, &where), "starting the GPU");
    add_kept(0);
  }
  void* data = nullptr;
  const cudaError_t error =
      cudaMallocFromPoolAsync(&data, std::max<int64_t>(bytes, 1), pool_, stream);
  if (error != cudaSuccess) check(error, message("allocating ", bytes, " bytes on cuda:", device_));
  if (use == Use::kept) add_kept(bytes);
  return {data, [self = shared_from_this(), bytes, use, stream](void* freed) {
            self->release(freed, bytes, use, stream);
          }};
}

void MemoryPool::release(void* data, int64_t bytes, Use use, cudaStream_t stream) noexcept {
  try {
    const OnDevice current(device_);
    if (use != Use::kept) return check(cudaFreeAsync(data, stream), "freeing memory");
    // Its stream may be gone, and its owner may have used it on others. The second wait is what
    // lets the pool shrink.
    check(cudaDeviceSynchronize(), "freeing memory");
    check(cudaFreeAsync(data, nullptr), "freeing memory");
    {
      const std::lock_guard lock(mutex_);
      add_kept(-bytes);
    }
    check(cudaStreamSynchronize(nullptr), "freeing memory");
  } catch (const std::exception&) {
    // The GPU has failed, or the process is ending or was forked. Its memory is out of reach, and
    // the next call that uses it says so.
  }
}

/// The driver's threshold counts the memory in use too, so it moves with what is kept.
void MemoryPool::add_kept(int64_t bytes) {
  kept_bytes_ += bytes;
  uint64_t threshold = kept_bytes_ + 2 * scratch_bytes_;
  check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &threshold),
        "sizing the memory pool");
}

}  // namespace nearmost::cuda
