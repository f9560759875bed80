// The queue's plumbing: errors, the current device, events and waits.
#include "backends/cuda/queue.cuh"

#include <algorithm>
#include <bit>
#include <map>

#include "core/message.hpp"
#include "nearmost/error.hpp"

namespace nearmost::cuda {

namespace {

/// Its GPU is current when it is made.
class CudaMark final : public Mark {
 public:
  CudaMark() { check(cudaEventCreate(&event_), "making an event"); }
  ~CudaMark() override { cudaEventDestroy(event_); }

  cudaEvent_t event() const { return event_; }
  void record(cudaStream_t stream) { check(cudaEventRecord(event_, stream), "recording an event"); }

  bool is_done() const override {
    const cudaError_t state = cudaEventQuery(event_);
    if (state != cudaErrorNotReady) check(state, "running kernels");
    return state == cudaSuccess;
  }

  void wait() const override { check(cudaEventSynchronize(event_), "running kernels"); }

  double seconds_since(const Mark& earlier) const override {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, static_cast<const CudaMark&>(earlier).event_, event_),
          "reading the clock");
    return milliseconds / 1e3;
  }

 private:
  cudaEvent_t event_ = nullptr;
};

/// A pair of events for each thread and GPU. Only a thread's last call can be asked for its time.
struct Clock {
  static Clock& of(int gpu) {
    thread_local std::map<int, Clock> clocks;
    return clocks[gpu];
  }

  CudaMark start;
  CudaMark stop;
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
  if (previous_ != index_ && cudaSetDevice(previous_) != cudaSuccess) cudaGetLastError();
}

Buffer CudaQueue::allocate(int64_t bytes, Use use) {
  return gpu_.pool->allocate(bytes, use, stream_);
}

CudaQueue::~CudaQueue() {
  gpu_.pool->settle([this] { wait(); });
}

std::shared_ptr<Mark> CudaQueue::mark() {
  const OnDevice current(gpu_.index);
  const auto mark = std::make_shared<CudaMark>();
  mark->record(stream_);
  return mark;
}

void CudaQueue::wait_for(const Mark& mark) {
  const OnDevice current(gpu_.index);
  check(cudaStreamWaitEvent(stream_, static_cast<const CudaMark&>(mark).event()),
        "waiting for an event");
}

void CudaQueue::start_clock() {
  const OnDevice current(gpu_.index);
  Clock::of(gpu_.index).start.record(stream_);
}

std::function<double()> CudaQueue::stop_clock() {
  const OnDevice current(gpu_.index);
  Clock& clock = Clock::of(gpu_.index);
  clock.stop.record(stream_);
  return [&clock] {
    clock.stop.wait();
    return clock.stop.seconds_since(clock.start);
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
