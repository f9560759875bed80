// assign: chooses a kernel, or takes every centre in turn.

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/assign.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/contest-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

template <class Value>
void measure_centres(const Assignment& assignment, int64_t problem, int64_t begin, int64_t end) {
  constexpr int64_t kAhead = 4;  // rows on their way from memory
  Referee<Value> referee(assignment, problem);
  for (int64_t position = begin; position < end; ++position) {
    if (position + kAhead < end) referee.prefetch(assignment.row_at(problem, position + kAhead));
    const int64_t row = assignment.row_at(problem, position);
    assignment.path == Assigning::rough ? referee.compare_all(row) : referee.measure_all(row);
  }
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::assign(const Assignment& assignment, const Stint& stint) {
  if (assignment.path == Assigning::sieve) return assign_by_sieve(assignment, stint);
  if (assignment.path == Assigning::narrow) return assign_narrow(assignment, stint);
  const Matrix& rows = assignment.rows.values;
  const auto kernel = NEARMOST_FOR_ROWS(target_.vectors, rows.dtype, measure_centres);
  const double speed_up = assignment.path == Assigning::rough ? 5 : 1;
  parallel_rows(assignment, stint, 1,
                static_cast<double>(assignment.centres.count) / speed_up *
                    pair_nanoseconds(assignment.formula.metric, rows.width),
                [&](auto... part) { kernel(assignment, part...); });
}

}  // namespace nearmost::cpu
#endif
