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

/// -1 for host memory.
int gpu_of(const void* address) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, address), "finding an array's GPU");
  return attributes.type == cudaMemoryTypeDevice ? attributes.device : -1;
}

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
  if (previous_ != index_ && cudaSetDevice(previous_) != cudaSuccess) cudaGetLastError();
}

Buffer CudaQueue::allocate(int64_t bytes, Use use) {
  return gpu_.pool->allocate(bytes, use, stream_);
}

void CudaQueue::copy(void* to, const void* from, int64_t bytes) {
  const OnDevice current(gpu_.index);
  const int target = gpu_of(to);
  const int source = gpu_of(from);
  // A plain copy cannot reach another GPU's pool.
  check(target >= 0 && source >= 0 && target != source
            ? cudaMemcpyPeerAsync(to, target, from, source, bytes, stream_)
            : cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_),
        "copying");
  wait();
}

void CudaQueue::copy_rows(const RowCopy& rows) {
  if (rows.to_pitch == rows.row_bytes || rows.rows == 1)
    return copy(rows.to, rows.from, rows.rows * rows.row_bytes);
  const OnDevice current(gpu_.index);
  // The driver limits a pitch, and this copy cannot reach another GPU's pool either.
  if (rows.to_pitch <= INT32_MAX && (gpu_of(rows.to) < 0 || gpu_of(rows.from) < 0)) {
    check(cudaMemcpy2DAsync(rows.to, rows.to_pitch, rows.from, rows.row_bytes, rows.row_bytes,
                            rows.rows, cudaMemcpyDefault, stream_),
          "copying");
    return wait();
  }
  Queue::copy_rows(rows);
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
