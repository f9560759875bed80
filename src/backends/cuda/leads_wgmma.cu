// Finding leads on Hopper.
#include "backends/cuda/leads.cuh"
#include "backends/cuda/product_wgmma.cuh"

namespace nearmost::cuda {

void CudaQueue::find_leads_wgmma(const LeadsJob& job) {
  const Points& centres = job.assignment.centres;
  const auto layout =
      wgmma::layout_for(job, {centres.values.width, job.stint.count,
                              StintBlocks{job.stint, wgmma::kBlockQueries}.count(),
                              static_cast<unsigned>(gpu_.multiprocessors),
                              centres.live != nullptr ? 1 : centres.padded_count() / kTileRows});
  launch("assign", wgmma::kernel_for<LeadsJob>(layout),
         {layout.blocks, wgmma::kThreads, layout.shared_bytes}, job, layout);
}

}  // namespace nearmost::cuda
