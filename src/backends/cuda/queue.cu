// The queue's plumbing: errors, the current device, copies and waits.
#include "backends/cuda/queue.cuh"

#include <algorithm>
#include <bit>
#include <map>

#include "core/message.hpp"
#include "nearmost/error.hpp"

namespace nearmost::cuda {

namespace {

/// A pair of events for each thread and GPU. Only a thread's last call can be asked for its time.
class Clock {
 public:
  static Clock& of(int gpu) {
    thread_local std::map<int, Clock> clocks;
    return clocks[gpu];
  }

  Clock() {
    check(cudaEventCreate(&start), "making an event");
    check(cudaEventCreate(&stop), "making an event");
  }
  Clock(const Clock&) = delete;
  Clock& operator=(const Clock&) = delete;
  ~Clock() {
    cudaEventDestroy(start);
    cudaEventDestroy(stop);
  }

  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
};

}  // namespace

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

void CudaQueue::copy_rows(const RowCopy& rows) {
  if (rows.to_pitch == rows.row_bytes || rows.rows == 1)
    return copy(rows.to, rows.from, rows.rows * rows.row_bytes);
  const OnDevice current(gpu_.index);
  const int64_t at_once = rows.to_pitch <= INT32_MAX ? rows.rows : 1;  // the driver limits a pitch
  for (int64_t row = 0; row < rows.rows; row += at_once) {
    check(cudaMemcpy2DAsync(static_cast<char*>(rows.to) + row * rows.to_pitch,
                            at_once > 1 ? rows.to_pitch : rows.row_bytes,
                            static_cast<const char*>(rows.from) + row * rows.row_bytes,
                            rows.row_bytes, rows.row_bytes, at_once, cudaMemcpyDefault, stream_),
          "copying");
  }
  wait();
}

void CudaQueue::start_clock() {
  const OnDevice current(gpu_.index);
  check(cudaEventRecord(Clock::of(gpu_.index).start, stream_), "starting the clock");
}

std::function<double()> CudaQueue::stop_clock() {
  const OnDevice current(gpu_.index);
  const Clock& clock = Clock::of(gpu_.index);
  check(cudaEventRecord(clock.stop, stream_), "stopping the clock");
  return [&clock] {
    float milliseconds = 0;
    check(cudaEventSynchronize(clock.stop), "running kernels");
    check(cudaEventElapsedTime(&milliseconds, clock.start, clock.stop), "reading the clock");
    return milliseconds / 1e3;
  };
}

void CudaQueue::fill(void* to, uint8_t value, int64_t bytes) {
  if (bytes == 0) return;
  const OnDevice current(gpu_.index);
  check(cudaMemsetAsync(to, value, bytes, stream_), "filling memory");
}

void CudaQueue::wait() {
  const OnDevice current(gpu_.index);
  check(cudaStreamSynchronize(stream_), "running kernels");
}

int CudaQueue::threads_per_item(int64_t count, int64_t wanted, int most) const {
  constexpr int64_t kThreadsPerMultiprocessor = 512;
  const int64_t spare = gpu_.multiprocessors * kThreadsPerMultiprocessor / count;
  const auto threads =
      static_cast<unsigned>(std::clamp<int64_t>(std::max(wanted, spare), kWarp, most));
  return static_cast<int>(std::bit_ceil(threads));
}

}  // namespace nearmost::cuda
