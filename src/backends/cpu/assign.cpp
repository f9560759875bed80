// assign: chooses a kernel, or takes every centre in turn.
#include <algorithm>
#include <vector>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/assign.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/contest-inl.hpp"
#include "backends/cpu/panel-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

/// Up to this width, putting a row in each lane costs less than summing each pair across a vector.
inline constexpr int64_t kWidestPanel = 48;

void compare_panels(const Assignment& assignment, int64_t problem, int64_t begin, int64_t end) {
  const Points& centres = assignment.centres;
  const int64_t width = centres.values.width;
  const int64_t count = centres.live_in(problem);
  std::vector<float> padded(round_up(count, kPanelPoints) * width, kFloatInfinity);
  for (int64_t centre = 0; centre < count; ++centre) {
    std::copy_n(centres.values.row<float>(centres.number(problem, centre)), width,
                &padded[centre * width]);
  }
  Referee<float> referee(assignment, problem);
  float panel[kWidestPanel * kFloatLanes] = {};
  for (int64_t first = begin; first < end; first += kFloatLanes) {
    const int64_t lanes = std::min(kFloatLanes, end - first);
    for (int64_t lane = 0; lane < lanes; ++lane) {
      const float* row = referee.read(assignment.row_at(problem, first + lane));
      for (int64_t column = 0; column < width; ++column)
        panel[column * kFloatLanes + lane] = row[column];
    }
    TwoLeast found;
    find_two_least(panel, width, padded.data(), width, count, found);
    for (int64_t lane = 0; lane < lanes; ++lane) {
      const int64_t row = assignment.row_at(problem, first + lane);
      if (!referee.decides(row, found.labels[lane], found.least[lane], found.second[lane]))
        referee.measure_all(row);
    }
  }
}

template <class Value>
void measure_centres(const Assignment& assignment, int64_t problem, int64_t begin, int64_t end) {
  if (std::is_same_v<Value, float> && assignment.path == Assigning::rough &&
      assignment.rows.values.width <= kWidestPanel)
    return compare_panels(assignment, problem, begin, end);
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
  constexpr int64_t kPanelRows = 16;  // whole vectors on every target
  const Matrix& rows = assignment.rows.values;
  const auto kernel = NEARMOST_FOR_ROWS(target_.vectors, rows.dtype, measure_centres);
  const double speed_up = assignment.path == Assigning::rough ? 5 : 1;
  parallel_rows(assignment, stint, assignment.path == Assigning::rough ? kPanelRows : 1,
                static_cast<double>(assignment.centres.count) / speed_up *
                    pair_nanoseconds(assignment.formula.metric, rows.width),
                [&](auto... part) { kernel(assignment, part...); });
}

}  // namespace nearmost::cpu
#endif
