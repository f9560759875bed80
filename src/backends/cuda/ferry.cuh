// Large copies between a GPU and pageable memory, through pinned buffers. Each of the host's
// threads fills or empties one while the GPU's copy engine works on the others.
#pragma once

#include <cuda_runtime.h>

#include <array>
#include <atomic>
#include <functional>
#include <mutex>

#include "core/matrix.hpp"

namespace nearmost::cuda {

/// One for each GPU, safe for any number of threads. It is never destroyed.
class Ferry {
 public:
  /// Below this the driver's own copy is as quick.
  static constexpr int64_t kLeastBytes = int64_t{1} << 20;

  explicit Ferry(int gpu) : gpu_(gpu) {}

  /// All run on a stream of their own, beside whatever else is queued, and have ended on return.
  void upload(void* to, const void* from, int64_t bytes);
  void upload(void* to, const Matrix& from, const Selection& rows);
  void download(void* to, const void* from, int64_t bytes);

 private:
  struct Berth {
    std::mutex mutex;
    char* buffer = nullptr;
    cudaEvent_t done = nullptr;  ///< of the last copy that used the buffer
  };

  /// Moves `size` bytes from `first` on, through a berth that is idle.
  using Carry = std::function<void(Berth&, int64_t first, int64_t size)>;

  void start();
  void carry_all(int64_t bytes, const Carry& carry);
  void enqueue(Berth& berth, void* to, const void* from, int64_t size);

  int gpu_;
  std::mutex start_mutex_;
  cudaStream_t stream_ = nullptr;
  std::array<Berth, 16> berths_;
  std::atomic<std::size_t> turn_ = 0;
};

}  // namespace nearmost::cuda
