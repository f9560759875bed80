// count_hits and move_hits: packing the results of a range search.
#include "backends/portable/queue.hpp"

namespace nearmost::portable {
namespace {

NEARMOST_KERNEL void count_lines(const HitCount& count) {
  known(count.is_float64);
  if (thread_number() < count.lines) count.run(thread_number());
}

NEARMOST_KERNEL void move_runs(const HitMove& move) {
  known(move.is_float64);
  const int64_t number = thread_number() / HitMove::kCrew;
  if (number < move.run_count) move.run(number, thread_in_group() % HitMove::kCrew, HitMove::kCrew);
}

}  // namespace

void PortableQueue::count_hits(const HitCount& count) {
  launch(KERNEL(count_lines), threads_for(count.lines), count);
}

void PortableQueue::move_hits(const HitMove& move) {
  launch(KERNEL(move_runs), threads_for(move.run_count, HitMove::kCrew), move);
}

}  // namespace nearmost::portable
