// assign: chooses a kernel, or measures every centre.
#include "backends/cuda/contest.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 128;

template <Metric Kind, class T>
__global__ void __launch_bounds__(kThreads, 8)
    measure_centres(const __grid_constant__ Assignment assignment, StintBlocks blocks) {
  const int64_t problem = blocks.problem();
  const int64_t position = blocks.first() + team_in_block();
  Contest contest(assignment.rows.frames[problem], assignment.is_float64());
  if (position < assignment.end_of(blocks.stint, problem)) {
    const int64_t row = assignment.row_at(problem, position);
    const T* values = assignment.rows.values.row<T>(assignment.rows.number(problem, row));
    for (int64_t centre = 0; centre < assignment.centres.live_in(problem); ++centre)
      contest.offer(centre, centre_distance<Kind>(assignment, problem, values, centre));
    if (team_lane() == 0) assignment.conclude(problem, row, contest, kFloatInfinity, AddTo());
  }
  const int measured = Crew(kThreads).sum(team_lane() == 0 ? contest.measured() : 0);
  if (threadIdx.x == 0) add_to(assignment.census[problem].measured, measured);
}

}  // namespace

void CudaQueue::assign(const Assignment& assignment, const Stint& stint) {
  if (assignment.path == Assigning::sieve) return assign_by_sieve(assignment, stint);
  if (assignment.path == Assigning::narrow) return assign_narrow(assignment, stint);
  const StintBlocks blocks{stint, kThreads / kTeamLanes};
  with_clustering(assignment, [&](auto kind, auto element) {
    launch("assign", measure_centres<kind.value, decltype(element)>, {blocks.count(), kThreads},
           assignment, blocks);
  });
}

}  // namespace nearmost::cuda
