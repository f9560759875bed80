// count_hits and move_hits: packing the results of a range search.
#include "backends/cpu/queue.hpp"

namespace nearmost::cpu {

void CpuQueue::count_hits(const HitCount& count) {
  parallel(count.lines, 20, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) count.run(line);
  });
}

void CpuQueue::move_hits(const HitMove& move) {
  parallel(move.run_count, 100, [&](int64_t begin, int64_t end) {
    for (int64_t number = begin; number < end; ++number) move.run(number, 0, 1);
  });
}

}  // namespace nearmost::cpu
