// A GPU's stream-ordered memory.
#pragma once

#include <cuda_runtime.h>

#include <atomic>

#include "backends/memory_pool.hpp"

namespace nearmost::cuda {

/// The driver's pool, kept apart from other libraries'. Nothing starts the GPU before the first
/// allocation.
class DriverHeap final : public Heap {
 public:
  explicit DriverHeap(int device) : device_(device) {}

  bool has_started() const { return has_started_; }

  void* allocate(const Block& wanted) override;
  void release(const Block& block) override;
  int64_t held_bytes() override;
  void trim(int64_t most_held) override;
  int64_t free_bytes() override;
  void wait() override;
  bool is_stream_ordered() const override { return true; }

 private:
  void read_held_bytes();

  int device_;
  std::atomic<bool> has_started_ = false;
  cudaMemPool_t pool_ = nullptr;  ///< never destroyed: at exit the driver may be gone first
  int64_t held_ = 0;
};

}  // namespace nearmost::cuda
