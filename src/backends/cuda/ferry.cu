// Large copies between a GPU and pageable memory, through pinned buffers.
#include "backends/cuda/ferry.cuh"

#include <algorithm>

#include "backends/cpu/thread_pool.hpp"
#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {
namespace {

// Larger pieces cost less to hand out, and smaller ones start the copy engine sooner.
constexpr int64_t kLargestPiece = int64_t{8} << 20;
constexpr int64_t kPieces = 8;

int64_t piece_for(int64_t bytes) {
  return std::clamp(round_up(bytes / kPieces, 4096), Ferry::kLeastBytes / 2, kLargestPiece);
}

/// No copy may still be running when a call ends, even by an exception.
struct Finish {
  cudaStream_t stream;
  ~Finish() { cudaStreamSynchronize(stream); }
};

}  // namespace

void Ferry::start() {
  if (stream_ == nullptr)
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "making a stream");
  for (int i = 0; i < kBuffers; ++i) {
    if (buffers_[i] == nullptr)
      check(cudaMallocHost(&buffers_[i], kLargestPiece), "pinning memory");
    if (done_[i] == nullptr)
      check(cudaEventCreateWithFlags(&done_[i], cudaEventDisableTiming), "making an event");
  }
}

void Ferry::upload(void* to, const void* from, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  start();
  const Finish finish{stream_};
  const int64_t piece = piece_for(bytes);
  for (int64_t first = 0; first < bytes; first += piece) {
    const auto turn = first / piece % kBuffers;
    const int64_t size = std::min(piece, bytes - first);
    check(cudaEventSynchronize(done_[turn]), "copying");
    cpu::copy_in_parallel(buffers_[turn], static_cast<const char*>(from) + first, size, {});
    check(cudaMemcpyAsync(static_cast<char*>(to) + first, buffers_[turn], size,
                          cudaMemcpyHostToDevice, stream_),
          "copying");
    check(cudaEventRecord(done_[turn], stream_), "copying");
  }
  check(cudaStreamSynchronize(stream_), "copying");
}

void Ferry::download(void* to, const void* from, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  start();
  const Finish finish{stream_};
  const int64_t piece = piece_for(bytes);
  for (int64_t first = 0, asked = 0; first < bytes; first += piece) {
    for (; asked < std::min(first + kBuffers * piece, bytes); asked += piece) {
      const auto turn = asked / piece % kBuffers;
      check(cudaMemcpyAsync(buffers_[turn], static_cast<const char*>(from) + asked,
                            std::min(piece, bytes - asked), cudaMemcpyDeviceToHost, stream_),
            "copying");
      check(cudaEventRecord(done_[turn], stream_), "copying");
    }
    const auto turn = first / piece % kBuffers;
    check(cudaEventSynchronize(done_[turn]), "copying");
    cpu::copy_in_parallel(static_cast<char*>(to) + first, buffers_[turn],
                          std::min(piece, bytes - first), {});
  }
}

}  // namespace nearmost::cuda
