// add_up: the total of each run of weighted costs.
#include "backends/cuda/crew.cuh"

namespace nearmost::cuda {
namespace {

__global__ void __launch_bounds__(kRunRows)
    add_runs(const Costs costs, double* totals, StintBlocks blocks) {
  const int64_t row = blocks.first() + threadIdx.x;
  const double total = Crew(kRunRows).sum(
      row < costs.rows.count ? costs.weighted(costs.rows.number(blocks.problem(), row)) : 0);
  if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

}  // namespace

void CudaQueue::add_up(const Costs& costs, double* totals) {
  const StintBlocks blocks = all_rows(costs.rows, kRunRows);
  launch("add_up", add_runs, {blocks.count(), kRunRows}, costs, totals, blocks);
}

}  // namespace nearmost::cuda
