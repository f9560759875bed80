// link: one phase of linking a graph, with a thread to a node.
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

}  // namespace

void CudaQueue::link(const Linking& linking) {
  launch("link", link_nodes, {blocks_for(linking.count, kThreads), kThreads}, linking);
}

}  // namespace nearmost::cuda
