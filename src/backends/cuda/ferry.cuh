// Large copies between a GPU and pageable memory, through pinned buffers. The host's threads fill
// or empty one buffer while the GPU's copy engine works on another.
#pragma once

#include <cuda_runtime.h>

#include <mutex>

#include "core/portable.hpp"

namespace nearmost::cuda {

/// One for each GPU, which is current when it is called. It is never destroyed.
class Ferry {
 public:
  /// Below this the driver's own copy is as quick.
  static constexpr int64_t kLeastBytes = int64_t{1} << 20;

  /// Both run on a stream of their own, beside whatever else is queued, and have ended on return.
  void upload(void* to, const void* from, int64_t bytes);
  void download(void* to, const void* from, int64_t bytes);

 private:
  static constexpr int kBuffers = 4;

  void start();

  std::mutex mutex_;
  cudaStream_t stream_ = nullptr;
  char* buffers_[kBuffers] = {};
  cudaEvent_t done_[kBuffers] = {};
};

}  // namespace nearmost::cuda
