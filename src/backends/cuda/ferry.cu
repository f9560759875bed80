// Large copies between a GPU and pageable memory, through pinned buffers.
#include "backends/cuda/ferry.cuh"

#include <algorithm>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "backends/cuda/queue.cuh"
#include "backends/thread_pool.hpp"

namespace nearmost::cuda {
namespace {

// Larger pieces take fewer calls of the driver, and smaller ones start the copy engine sooner.
constexpr int64_t kLargestPiece = int64_t{2} << 20;
constexpr int64_t kSmallestPiece = int64_t{256} << 10;
constexpr double kByteNanoseconds = 0.1;

/// Writes past the caches, from which the copy engine would have to fetch the lines.
void fill_buffer(char* buffer, const char* from, int64_t bytes) {
  int64_t done = 0;
#ifdef __SSE2__
  done = std::min<int64_t>(-reinterpret_cast<uintptr_t>(buffer) % 16, bytes);
  std::memcpy(buffer, from, done);
  for (; done + 16 <= bytes; done += 16) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(buffer + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
  }
#endif
  std::memcpy(buffer + done, from + done, bytes - done);
}

/// No copy may still be running when a call ends, even by an exception.
struct Finish {
  cudaStream_t stream;
  ~Finish() { cudaStreamSynchronize(stream); }
};

}  // namespace

void Ferry::start() {
  const std::scoped_lock lock(start_mutex_);
  if (stream_ != nullptr) return;
  if (berths_[0].buffer == nullptr)
    check(cudaMallocHost(&berths_[0].buffer, berths_.size() * kLargestPiece), "pinning memory");
  for (std::size_t i = 0; i < berths_.size(); ++i) {
    berths_[i].buffer = berths_[0].buffer + i * kLargestPiece;
    check(cudaEventCreateWithFlags(&berths_[i].done, cudaEventDisableTiming), "making an event");
  }
  check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "making a stream");
}

void Ferry::carry_all(int64_t bytes, const Carry& carry) {
  start();
  const Finish finish{stream_};
  const int64_t piece =
      std::clamp(round_up(bytes / std::ssize(berths_), 4096), kSmallestPiece, kLargestPiece);
  const auto carry_pieces = [&](int64_t begin, int64_t end) {
    const OnDevice current(gpu_);
    for (int64_t first = begin * piece; first < end * piece; first += piece) {
      Berth& berth = berths_[turn_++ % berths_.size()];
      const std::scoped_lock lock(berth.mutex);
      check(cudaEventSynchronize(berth.done), "copying");
      carry(berth, first, std::min(piece, bytes - first));
    }
  };
  cpu::parallel_for(divide_up(bytes, piece), kByteNanoseconds * static_cast<double>(piece),
                    carry_pieces, {});
  check(cudaStreamSynchronize(stream_), "copying");
}

void Ferry::enqueue(Berth& berth, void* to, const void* from, int64_t size) {
#ifdef __SSE2__
  _mm_sfence();  // ends what `fill_buffer` began
#endif
  check(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, stream_), "copying");
  check(cudaEventRecord(berth.done, stream_), "copying");
}

void Ferry::upload(void* to, const void* from, int64_t bytes) {
  carry_all(bytes, [&](Berth& berth, int64_t first, int64_t size) {
    fill_buffer(berth.buffer, static_cast<const char*>(from) + first, size);
    enqueue(berth, static_cast<char*>(to) + first, berth.buffer, size);
  });
}

void Ferry::upload(void* to, const Matrix& from, const Selection& rows) {
  constexpr int64_t kAheadBytes = 4096;  // on their way from memory
  constexpr int64_t kCacheLine = 64;
  const int64_t row_bytes = from.width * size_of(from.dtype);
  const auto row_at = [&](int64_t place) {
    return static_cast<const char*>(from.slice(rows[place], 1).data);
  };
  carry_all(rows.count * row_bytes, [&](Berth& berth, int64_t first, int64_t size) {
    for (int64_t done = 0; done < size;) {
      const int64_t place = (first + done) / row_bytes;
      const int64_t offset = (first + done) % row_bytes;
      const char* later =
          row_at(std::min(place + divide_up(kAheadBytes, row_bytes), rows.count - 1));
      for (int64_t line = 0; line < std::min(row_bytes, kAheadBytes); line += kCacheLine)
        __builtin_prefetch(later + line);
      const int64_t count = std::min(row_bytes - offset, size - done);
      fill_buffer(berth.buffer + done, row_at(place) + offset, count);
      done += count;
    }
    enqueue(berth, static_cast<char*>(to) + first, berth.buffer, size);
  });
}

void Ferry::download(void* to, const void* from, int64_t bytes) {
  carry_all(bytes, [&](Berth& berth, int64_t first, int64_t size) {
    enqueue(berth, berth.buffer, static_cast<const char*>(from) + first, size);
    check(cudaEventSynchronize(berth.done), "copying");
    std::memcpy(static_cast<char*>(to) + first, berth.buffer, size);
  });
}

}  // namespace nearmost::cuda
