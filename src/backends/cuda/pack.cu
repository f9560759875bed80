// count_hits and move_hits: packing the results of a range search.
#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 256;

__global__ void count_lines(const HitCount count) {
  const int64_t line = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (line < count.lines) count.run(line);
}

__global__ void move_runs(const HitMove move) {
  const int64_t number = (int64_t{blockIdx.x} * kThreads + threadIdx.x) / HitMove::kCrew;
  if (number < move.run_count) move.run(number, threadIdx.x % HitMove::kCrew, HitMove::kCrew);
}

}  // namespace

void CudaQueue::count_hits(const HitCount& count) {
  launch("count_hits", count_lines, {blocks_for(count.lines, kThreads), kThreads}, count);
}

void CudaQueue::move_hits(const HitMove& move) {
  launch("move_hits", move_runs, {blocks_for(move.run_count * HitMove::kCrew, kThreads), kThreads},
         move);
}

}  // namespace nearmost::cuda
