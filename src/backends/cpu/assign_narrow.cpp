// assign, on the narrow path: a row to each lane, which keeps its two nearest centres.

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/assign_narrow.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/contest-inl.hpp"
#include "backends/cpu/panel-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

template <class Value, int Width>
void assign_panels(const Assignment& assignment, int64_t problem, int64_t begin, int64_t end) {
  const Frame frame = assignment.rows.frames[problem];
  const Points& centres = assignment.centres;
  Referee<Value> referee(assignment, problem);
  const float blur = blur_of(frame);
  float panel[Width * kFloatLanes] = {};
  float norms[kFloatLanes] = {};
  for (int64_t first = begin; first < end; first += kFloatLanes) {
    const int64_t count = std::min(kFloatLanes, end - first);
    for (int64_t lane = 0; lane < count; ++lane) {
      norms[lane] = place_narrow<Width>(
          frame, referee.read(assignment.row_at(problem, first + lane)), panel + lane, kFloatLanes);
    }
    TwoLeast found;
    find_two_least(panel, frame.width, centres.placed + centres.place(problem, 0) * Width, Width,
                   centres.live_in(problem), found);
    Gaps gaps[kFloatLanes];
    for (int64_t lane = 0; lane < kFloatLanes; ++lane)
      gaps[lane] = narrow_gaps(found.least[lane], found.second[lane], norms[lane], blur);
    for (int64_t lane = 0; lane < count; ++lane) {
      const int64_t row = assignment.row_at(problem, first + lane);
      if (HWY_LIKELY(gaps[lane].is_decided())) {
        assignment.record(assignment.rows.number(problem, row), {found.labels[lane], gaps[lane]});
      } else {
        referee.measure_all(row);
      }
    }
  }
}

template <class Value>
void assign_rows(const Assignment& assignment, int64_t problem, int64_t begin, int64_t end) {
  with_narrow_width(assignment.rows.values.width, [&](auto width) HWY_ATTR {
    assign_panels<Value, width.value>(assignment, problem, begin, end);
  });
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::assign_narrow(const Assignment& assignment, const Stint& stint) {
  constexpr int64_t kBlockRows = 16;  // whole vectors on every target
  const Matrix& rows = assignment.rows.values;
  const auto kernel = NEARMOST_FOR_ROWS(target_.vectors, rows.dtype, assign_rows);
  parallel_rows(assignment, stint, kBlockRows,
                8 + 0.02 * static_cast<double>(assignment.centres.count * (rows.width + 2)),
                [&](auto... part) { kernel(assignment, part...); });
}

}  // namespace nearmost::cpu
#endif
