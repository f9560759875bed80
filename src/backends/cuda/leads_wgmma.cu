// Finding leads on Hopper.
#include "backends/cuda/leads.cuh"
#include "backends/cuda/product_wgmma.cuh"

namespace nearmost::cuda {

void CudaQueue::find_leads_wgmma(const LeadsJob& job) {
  const auto layout = wgmma::layout_for(job, job.assignment.rows.values.width, job.stint.count);
  launch(
      "assign", wgmma::kernel_for<LeadsJob>(layout),
      {StintBlocks{job.stint, wgmma::kBlockQueries}.count(), wgmma::kThreads, layout.shared_bytes},
      job, layout);
}

}  // namespace nearmost::cuda
