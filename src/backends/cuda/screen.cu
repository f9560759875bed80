// screen: lists the rows whose gaps no longer decide their centre.
#include <cub/block/block_scan.cuh>

#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 1024;

/// A block's rows stay together and in order, so that gathering them reads few cache lines.
__global__ void __launch_bounds__(kThreads)
    screen_rows(const __grid_constant__ Assignment assignment, const float* shifts,
                StintBlocks blocks) {
  using Scan = cub::BlockScan<int, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage scan_room;
  __shared__ uint64_t start;
  const int64_t problem = blocks.problem();
  const Screen screen = assignment.screen_of(problem, shifts);
  if (screen.is_still()) return;
  const int64_t row = blocks.first() + threadIdx.x;
  const bool is_open = row < assignment.rows.count && screen.opens(row);
  int before = 0;
  int count = 0;
  Scan(scan_room).ExclusiveSum(is_open ? 1 : 0, before, count);
  if (threadIdx.x == 0) start = add_to(assignment.census[problem].listed, count);
  __syncthreads();
  if (is_open) assignment.listed[assignment.rows.number(problem, before) + start] = row;
}

}  // namespace

void CudaQueue::screen(const Assignment& assignment, const float* shifts) {
  const StintBlocks blocks = all_rows(assignment.rows, kThreads);
  launch("screen", screen_rows, {blocks.count(), kThreads}, assignment, shifts, blocks);
}

}  // namespace nearmost::cuda
