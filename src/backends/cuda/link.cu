// link: one phase of linking a graph, with a thread to a node, or to prune a warp.
#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 64;

__global__ void __launch_bounds__(kThreads) link_nodes(const Linking linking) {
  const int64_t node = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (node >= linking.count) return;
  linking.run(linking.first + node, [](uint64_t& least, uint64_t value) -> uint64_t {
    const uint64_t seen = __ldcg(&least);
    return seen < value ? seen : atomicMin(reinterpret_cast<unsigned long long*>(&least), value);
  });
}

struct PruningRoom {
  alignas(16) uint8_t ranks[Linking::kTableSize];
  uint32_t list[kLongestList];
  uint32_t detours[kLongestList];
  uint16_t starts[kLongestList + 1];
};

__global__ void __launch_bounds__(kSharedBlockThreads) prune_nodes(const Linking linking) {
  __shared__ PruningRoom rooms[kSharedBlockThreads / kWarp];
  const int64_t node = linking.first + item_number();
  if (node >= linking.first + linking.count) return;
  PruningRoom& room = rooms[threadIdx.y];
  for (unsigned i = threadIdx.x; i < Linking::kTableSize / sizeof(uint4); i += kWarp)
    reinterpret_cast<uint4*>(room.ranks)[i] = {};
  for (int i = threadIdx.x; i <= linking.list_length; i += kWarp) {
    room.starts[i] = 0;
    if (i == linking.list_length) break;
    room.list[i] = linking.list_of(node)[i];
    room.detours[i] = 0;
  }
  __syncwarp();
  int length = threadIdx.x == 0 ? linking.note_ranks(room.list, room.ranks) : 0;
  __syncwarp();
  length = __shfl_sync(kAllLanes, length, 0);
  for (int step = threadIdx.x; step + 1 < length; step += kWarp) {
#pragma unroll 8
    for (int via = 0; via + 1 < length; ++via) {
      const uint32_t onward = __ldg(linking.list_of(room.list[via]) + step);
      const int rank = room.ranks[Linking::place_of(onward)];
      if (Linking::is_detour(room.list, via, step, onward, rank))
        atomicAdd(&room.detours[rank], 1U);
    }
  }
  __syncwarp();
  if (threadIdx.x == 0) linking.keep_direct(node, room.list, length, room.detours, room.starts);
}

}  // namespace

void CudaQueue::link(const Linking& linking) {
  if (linking.phase == Linking::Phase::prune)
    return launch("link", prune_nodes, items_launch(linking.count, kWarp), linking);
  launch("link", link_nodes, {blocks_for(linking.count, kThreads), kThreads}, linking);
}

}  // namespace nearmost::cuda
