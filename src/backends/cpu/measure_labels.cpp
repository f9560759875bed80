// measure_labels: each row's distance to its own centre.
#include <vector>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/measure_labels.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/contest-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

template <class Value>
void measure_own(const Assignment& assignment, const Residuals& residuals, int64_t problem,
                 int64_t begin, int64_t end) {
  const Frame frame = assignment.rows.frames[problem];
  Referee<Value> referee(assignment, problem);
  for (int64_t row = begin; row < end; ++row) {
    if (row + 2 < end) referee.prefetch(row + 2);
    const int64_t number = assignment.rows.number(problem, row);
    residuals.write(assignment, frame, number,
                    referee.distance(referee.read(row), assignment.labels[number]));
  }
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::measure_labels(const Assignment& assignment, const Residuals& residuals) {
  const Points& rows = assignment.rows;
  const auto kernel = NEARMOST_FOR_ROWS(target_.vectors, rows.values.dtype, measure_own);
  parallel(rows.values.count, pair_nanoseconds(assignment.formula.metric, rows.values.width),
           [&](int64_t begin, int64_t end) {
             by_problem(begin, end, rows.count,
                        [&](auto... part) { kernel(assignment, residuals, part...); });
           });
  if (residuals.counts == nullptr) return;
  parallel(rows.problems, static_cast<double>(rows.count), [&](int64_t begin, int64_t end) {
    for (int64_t problem = begin; problem < end; ++problem) {
      uint64_t* counts = residuals.counts + assignment.centres.number(problem, 0);
      for (int64_t row = 0; row < rows.count; ++row)
        ++counts[assignment.labels[rows.number(problem, row)]];
    }
  });
}

}  // namespace nearmost::cpu
#endif
