// report: writes a batch's results, and lists the queries that overflowed.
#include "backends/cuda/queue.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 256;

__global__ void report_best(Batch batch, Report report) {
  const int64_t place = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  const int64_t query = place / report.columns;
  const int64_t column = place % report.columns;
  if (query >= batch.queries.count) return;
  report.write(batch, query, column);
  if (column == 0 && batch.has_overflowed(query)) {
    report.overflowed[add_to(batch.status->overflowed, 1)] = batch.queries[query];
  }
}

}  // namespace

void CudaQueue::report(const Batch& batch, const Report& report) {
  launch("report", report_best,
         {blocks_for(batch.queries.count * report.columns, kThreads), kThreads}, batch, report);
}

}  // namespace nearmost::cuda
