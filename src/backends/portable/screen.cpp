// screen: lists the rows whose gaps no longer decide their centre.
#include "backends/portable/queue.hpp"

namespace nearmost::portable {
namespace {

/// A group's rows stay together, so that reading their codes takes few cache lines.
NEARMOST_KERNEL void screen_rows(const Assignment& assignment, const float* shifts) {
  uint32_t& count = *group_array<uint32_t>(1);
  uint32_t& start = *group_array<uint32_t>(1);
  const Points& rows = assignment.rows;
  const int64_t problem = group_number() / divide_up(rows.count, kGroupThreads);
  const int64_t row =
      group_number() % divide_up(rows.count, kGroupThreads) * kGroupThreads + thread_in_group();
  const Screen screen = assignment.screen_of(problem, shifts);
  if (thread_in_group() == 0) count = 0;
  sync_group();
  const bool is_open = !screen.is_still() && row < rows.count && screen.opens(row);
  const uint32_t before = is_open ? add_to(count, 1) : 0;
  sync_group();
  if (thread_in_group() == 0 && count > 0)
    start = static_cast<uint32_t>(add_to_wide(assignment.census[problem].listed, count));
  sync_group();
  if (is_open) assignment.listed[rows.number(problem, start + before)] = static_cast<uint32_t>(row);
}

}  // namespace

void PortableQueue::screen(const Assignment& assignment, const float* shifts) {
  const Points& rows = assignment.rows;
  launch(KERNEL(screen_rows), {rows.problems * divide_up(rows.count, kMostThreads), kMostThreads},
         assignment, shifts);
}

}  // namespace nearmost::portable
