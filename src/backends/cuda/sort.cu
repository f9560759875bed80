// sort: a stable radix sort of the rows' keys.
#include <cub/device/device_radix_sort.cuh>

#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 256;

__global__ void number_keys(const uint64_t* keys, uint64_t* copies, uint32_t* numbers, int count) {
  const int i = blockIdx.x * kThreads + threadIdx.x;
  if (i >= count) return;
  copies[i] = keys[i];
  numbers[i] = i;
}

}  // namespace

void CudaQueue::sort(uint64_t* keys, uint32_t* order, int64_t count) {
  const Buffer room = allocate(count * (sizeof *keys + sizeof *order), Use::scratch);
  auto* copies = static_cast<uint64_t*>(room.get());
  auto* numbers = reinterpret_cast<uint32_t*>(copies + count);
  const auto items = static_cast<int>(count);
  launch("sort", number_keys, {blocks_for(count, kThreads), kThreads}, keys, copies, numbers,
         items);

  run_cub("sort", [&](void* scratch, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, copies, keys, numbers, order, items, 0,
                                           kSortKeyBits, stream_);
  });
}

}  // namespace nearmost::cuda
