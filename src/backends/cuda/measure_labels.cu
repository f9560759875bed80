// measure_labels: each row's distance to its own centre.
#include "backends/cuda/contest.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 128;

template <Metric Kind, class T>
__global__ void __launch_bounds__(kThreads, 8)
    measure_own(const __grid_constant__ Assignment assignment, Residuals residuals,
                StintBlocks blocks) {
  const Points& rows = assignment.rows;
  const int64_t problem = blocks.problem();
  const int64_t row = blocks.first() + team_in_block();
  if (row >= rows.count) return;
  const int64_t number = rows.number(problem, row);
  const double distance = centre_distance<Kind>(assignment, problem, rows.values.row<T>(number),
                                                assignment.labels[number]);
  if (team_lane() == 0) residuals.write(assignment, rows.frames[problem], number, distance);
}

/// Lanes with one label add together, since with few clusters they would wait for each other.
__global__ void __launch_bounds__(kThreads)
    count_labels(const __grid_constant__ Assignment assignment, uint64_t* counts,
                 StintBlocks blocks) {
  const int64_t row = blocks.first() + threadIdx.x;
  const int64_t label = row < assignment.rows.count
                            ? assignment.labels[assignment.rows.number(blocks.problem(), row)]
                            : -1;
  const unsigned alike = __match_any_sync(kAllLanes, static_cast<int>(label));
  if (label >= 0 && threadIdx.x % kWarp == __ffs(alike) - 1)
    add_to(counts[assignment.centres.number(blocks.problem(), label)], __popc(alike));
}

}  // namespace

void CudaQueue::measure_labels(const Assignment& assignment, const Residuals& residuals) {
  const StintBlocks teams = all_rows(assignment.rows, kThreads / kTeamLanes);
  with_clustering(assignment, [&](auto kind, auto element) {
    launch("measure_labels", measure_own<kind.value, decltype(element)>, {teams.count(), kThreads},
           assignment, residuals, teams);
  });
  if (residuals.counts == nullptr) return;
  const StintBlocks threads = all_rows(assignment.rows, kThreads);
  launch("measure_labels", count_labels, {threads.count(), kThreads}, assignment, residuals.counts,
         threads);
}

}  // namespace nearmost::cuda
