// screen: lists the rows whose gaps no longer decide their centre.
#include <array>

#include "backends/cpu/queue.hpp"

namespace nearmost::cpu {

void CpuQueue::screen(const Assignment& assignment, const float* shifts) {
  constexpr int64_t kBlockRows = 2048;
  const Points& rows = assignment.rows;
  const auto screen_rows = [=](int64_t problem, int64_t begin, int64_t end) {
    const Screen screen = assignment.screen_of(problem, shifts);
    if (screen.is_still()) return;
    for (int64_t first = begin; first < end; first += kBlockRows) {
      std::array<uint32_t, kBlockRows> open;
      uint64_t count = 0;
      for (int64_t row = first; row < std::min(first + kBlockRows, end); ++row) {
        open[count] = row;
        count += screen.opens(row) ? 1 : 0;
      }
      std::copy_n(open.begin(), count,
                  assignment.listed + rows.number(problem, 0) +
                      add_to(assignment.census[problem].listed, count));
    }
  };
  parallel(rows.values.count, 1.5,
           [&](int64_t begin, int64_t end) { by_problem(begin, end, rows.count, screen_rows); });
}

}  // namespace nearmost::cpu
