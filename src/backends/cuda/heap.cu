// A GPU's stream-ordered memory.
#include "backends/cuda/heap.cuh"

#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {

void* DriverHeap::allocate(const Block& wanted) {
  const OnDevice current(device_);
  if (!has_started_) {
    cudaMemPoolProps where{};
    where.allocType = cudaMemAllocationTypePinned;
    where.location.type = cudaMemLocationTypeDevice;
    where.location.id = device_;
    check(cudaMemPoolCreate(&pool_, &where), "starting the GPU");
    uint64_t never = ~uint64_t{0};  // MemoryPool says when memory goes back
    check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &never),
          "starting the GPU");
    has_started_ = true;
  }
  void* data = nullptr;
  const cudaError_t error =
      cudaMallocFromPoolAsync(&data, wanted.bytes, pool_, static_cast<cudaStream_t>(wanted.stream));
  if (error != cudaErrorMemoryAllocation) check(error, "allocating memory");
  if (error != cudaSuccess) cudaGetLastError();
  read_held_bytes();
  return error == cudaSuccess ? data : nullptr;
}

void DriverHeap::release(const Block& block) {
  const OnDevice current(device_);
  check(cudaFreeAsync(block.data,
                      static_cast<cudaStream_t>(block.use == Use::kept ? nullptr : block.stream)),
        "freeing memory");
}

int64_t DriverHeap::held_bytes() { return held_; }

void DriverHeap::read_held_bytes() {
  uint64_t held = 0;
  check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemCurrent, &held),
        "reading the memory pool's size");
  held_ = static_cast<int64_t>(held);
}

void DriverHeap::trim(int64_t most_held) {
  if (held_ <= most_held) return;
  check(cudaMemPoolTrimTo(pool_, most_held), "trimming the memory pool");
  read_held_bytes();
}

int64_t DriverHeap::free_bytes() {
  const OnDevice current(device_);
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "reading the GPU's free memory");
  return static_cast<int64_t>(free);
}

void DriverHeap::wait() {
  const OnDevice current(device_);
  check(cudaDeviceSynchronize(), "running kernels");
}

}  // namespace nearmost::cuda
