// add_up: the total of each run of weighted costs.
#include "backends/cpu/queue.hpp"

namespace nearmost::cpu {

void CpuQueue::add_up(const Costs& costs, double* totals) {
  const Points& rows = costs.rows;
  parallel(rows.problems * costs.runs(), kRunRows, [&](int64_t begin, int64_t end) {
    for (int64_t run = begin; run < end; ++run) {
      const int64_t first = run % costs.runs() * kRunRows;
      double total = 0;
      for (int64_t row = first; row < std::min(first + kRunRows, rows.count); ++row)
        total += costs.weighted(rows.number(run / costs.runs(), row));
      totals[run] = total;
    }
  });
}

}  // namespace nearmost::cpu
