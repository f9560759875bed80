// A GPU's stream-ordered memory.
#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <mutex>

#include "backends/backend.hpp"

namespace nearmost::cuda {

/// The driver's pool, kept apart from other libraries'. It holds on to enough for the next search
/// and gives the rest back. Nothing starts the GPU before the first allocation.
class MemoryPool : public std::enable_shared_from_this<MemoryPool> {
 public:
  MemoryPool(int device, int64_t total_bytes);

  /// What one batch of a search may take.
  int64_t scratch_bytes() const { return scratch_bytes_; }

  Buffer allocate(int64_t bytes, Use use, cudaStream_t stream);

 private:
  void release(void* data, int64_t bytes, Use use, cudaStream_t stream) noexcept;
  void add_kept(int64_t bytes);

  int device_;
  int64_t scratch_bytes_;
  std::mutex mutex_;
  // Never destroyed: at exit the driver may be gone first.
  cudaMemPool_t pool_ = nullptr;
  int64_t kept_bytes_ = 0;
};

}  // namespace nearmost::cuda
