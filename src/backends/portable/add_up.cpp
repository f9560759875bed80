// add_up: the total of each run of weighted costs.
#include "backends/portable/rows.hpp"

namespace nearmost::portable {
namespace {

NEARMOST_KERNEL void add_runs(const Costs& costs, double* totals) {
  const int64_t problem = group_number() / costs.runs();
  const int64_t row = group_number() % costs.runs() * kRunRows + thread_in_group();
  const double total = Crew(kRunRows).sum(
      row < costs.rows.count ? costs.weighted(costs.rows.number(problem, row)) : 0);
  if (thread_in_group() == 0) totals[group_number()] = total;
}

}  // namespace

void PortableQueue::add_up(const Costs& costs, double* totals) {
  launch(KERNEL(add_runs), {costs.rows.problems * costs.runs(), kRunRows}, costs, totals);
}

}  // namespace nearmost::portable
