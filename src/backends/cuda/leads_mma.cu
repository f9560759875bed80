// Finding leads on Ampere and later.
#include "backends/cuda/leads.cuh"
#include "backends/cuda/product_mma.cuh"

namespace nearmost::cuda {

void CudaQueue::find_leads_mma(const LeadsJob& job) {
  launch("assign", mma::multiply_tiles<LeadsJob>,
         {StintBlocks{job.stint, kTileRows}.count(), mma::kThreads, mma::shared_bytes(job)}, job,
         steps_of(job.assignment.rows.values.width));
}

}  // namespace nearmost::cuda
