// The queue's transfers.
#include <chrono>

#include "backends/cuda/ferry.cuh"
#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {
namespace {

struct Place {
  int gpu;  ///< -1 for the host's memory
  bool is_pageable;
  bool is_managed;  ///< so that the host may read it too
};

Place place_of(const void* address) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, address), "finding an array's GPU");
  const bool is_on_gpu =
      attributes.type == cudaMemoryTypeDevice || attributes.type == cudaMemoryTypeManaged;
  return {is_on_gpu ? attributes.device : -1, attributes.type == cudaMemoryTypeUnregistered,
          attributes.type == cudaMemoryTypeManaged};
}

/// `copy` has ended on return. If it is large, nothing else was queued when it began.
template <class Copy>
void counted(MemoryPool& pool, Direction direction, int64_t bytes, Copy copy) {
  const auto start = std::chrono::steady_clock::now();
  copy();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  pool.note_copy(direction, bytes, bytes >= Ferry::kLeastBytes ? time.count() : 0);
}

}  // namespace

void CudaQueue::copy(void* to, const void* from, int64_t bytes) {
  const OnDevice current(gpu_.index);
  const Place target = place_of(to);
  const Place source = place_of(from);
  const auto enqueue = [&] {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copying");
  };
  if (target.gpu >= 0 && target.gpu == source.gpu) {
    enqueue();
    if (target.is_managed || source.is_managed) wait();
    return;
  }
  if (target.gpu >= 0 && source.gpu >= 0) {  // a plain copy cannot reach another GPU's pool
    check(cudaMemcpyPeerAsync(to, target.gpu, from, source.gpu, bytes, stream_), "copying");
    return wait();
  }
  const bool is_upload = source.gpu < 0;
  const bool is_large = bytes >= Ferry::kLeastBytes;
  if (is_large) wait();
  counted(*gpu_.pool, is_upload ? Direction::upload : Direction::download, bytes, [&] {
    if (is_large && (target.is_pageable != source.is_pageable) &&
        (is_upload ? target : source).gpu == gpu_.index)
      return is_upload ? gpu_.ferry->upload(to, from, bytes)
                       : gpu_.ferry->download(to, from, bytes);
    enqueue();
    wait();
  });
}

void CudaQueue::send(void* to, const void* from, int64_t bytes) {
  const OnDevice current(gpu_.index);
  if (bytes < Ferry::kLeastBytes) return copy(to, from, bytes);
  counted(*gpu_.pool, Direction::upload, bytes, [&] { gpu_.ferry->upload(to, from, bytes); });
}

bool CudaQueue::send_listed(void* to, const Matrix& from, const Selection& rows) {
  const int64_t bytes = rows.count * from.width * size_of(from.dtype);
  if (bytes < Ferry::kLeastBytes) return false;
  wait();
  const OnDevice current(gpu_.index);
  counted(*gpu_.pool, Direction::upload, bytes, [&] { gpu_.ferry->upload(to, from, rows); });
  return true;
}

bool CudaQueue::can_reach(const void* on_host) {
  const OnDevice current(gpu_.index);
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, on_host), "finding an array's GPU");
  return attributes.type == cudaMemoryTypeHost && attributes.devicePointer == on_host;
}

void CudaQueue::copy_rows(const RowCopy& rows) {
  if (rows.to_pitch == rows.row_bytes || rows.rows == 1)
    return copy(rows.to, rows.from, rows.rows * rows.row_bytes);
  const OnDevice current(gpu_.index);
  // The driver limits a pitch, and this copy cannot reach another GPU's pool either.
  const bool is_upload = place_of(rows.from).gpu < 0;
  if (rows.to_pitch > INT32_MAX || (!is_upload && place_of(rows.to).gpu >= 0))
    return Queue::copy_rows(rows);
  wait();
  counted(*gpu_.pool, is_upload ? Direction::upload : Direction::download,
          rows.rows * rows.row_bytes, [&] {
            check(cudaMemcpy2DAsync(rows.to, rows.to_pitch, rows.from, rows.row_bytes,
                                    rows.row_bytes, rows.rows, cudaMemcpyDefault, stream_),
                  "copying");
            wait();
          });
}

}  // namespace nearmost::cuda
