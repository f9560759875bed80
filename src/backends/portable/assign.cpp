// assign, but on the sieve's path: a crew takes a row, and measures every centre unless float32
// differences decide.
#include "backends/portable/contest.hpp"

namespace nearmost::portable {
namespace {

/// On the narrow path, an open row with more centres than this is left to the search engine.
constexpr int64_t kMostMeasured = 256;

template <int Width, class T>
Verdict judge_narrow(const Assignment& assignment, int64_t problem, const T* values) {
  const Frame frame = assignment.rows.frames[problem];
  float placed[Width];
  const float squared_norm = place_narrow<Width>(frame, values, placed, 1);
  const float* centre = assignment.centres.placed + assignment.centres.place(problem, 0) * Width;
  const auto live = static_cast<uint32_t>(assignment.centres.live_in(problem));
  float least = kFloatInfinity;
  float second = kFloatInfinity;
  uint32_t label = 0;
  for (uint32_t first = 0; first < live; first += kQuad) {
#pragma unroll
    for (int i = 0; i < kQuad; ++i, centre += Width) {
      float sum = 0;
#pragma unroll
      for (int column = 0; column < Width; column += kQuad) {
        const Quad<float> quad = load_padded(centre, column);
#pragma unroll
        for (int c = 0; c < kQuad; ++c) {
          const float difference = placed[column + c] - quad.values[c];
          sum += difference * difference;
        }
      }
      label = sum < least ? first + i : label;
      second = smaller(second, std::fmax(least, sum));
      least = sum < least ? sum : least;
    }
  }
  return {label, narrow_gaps(least, second, squared_norm, blur_of(frame))};
}

/// `narrow` is the width of a placed centre, or 0 off that path.
NEARMOST_KERNEL void assign_rows(const Assignment& assignment, const Stint& stint, int crew_size,
                                 int narrow) {
  know_clustering(assignment);
  loaded_pointers_lie_with(assignment.rows.frame_centres);
  const Points& rows = assignment.rows;
  const Crew crew(known(crew_size));
  const int64_t problem = stint.first_problem + crew.number() / stint.count;
  const int64_t position = stint.first + crew.number() % stint.count;
  if (problem >= stint.first_problem + stint.problems ||
      position >= assignment.end_of(stint, problem))
    return;
  const int64_t row = assignment.row_at(problem, position);
  const int64_t live = assignment.centres.live_in(problem);
  if (known(narrow) > 0) {
    Verdict verdict{};
    with_stored_type(rows.values.dtype, [&](auto element) {
      with_narrow_width(narrow, [&](auto width) {
        verdict = judge_narrow<width.value>(
            assignment, problem, rows.values.row<decltype(element)>(rows.number(problem, row)));
      });
    });
    assignment.record(rows.number(problem, row), verdict);
    if (verdict.gaps.is_decided()) return;
    if (live > kMostMeasured) return assignment.leave_undecided(problem, row, AddTo());
  }
  Contest contest(rows.frames[problem], assignment.is_float64());
  for (uint32_t centre = 0; centre < live; ++centre)
    contest.offer(centre, centre_distance(assignment, problem, row, centre, crew));
  if (!crew.leads()) return;
  assignment.conclude(problem, row, contest, kFloatInfinity, AddTo());
  add_to_wide(assignment.census[problem].measured, live);
}

}  // namespace

void PortableQueue::assign(const Assignment& assignment, const Stint& stint) {
  if (assignment.path == Assigning::sieve) return assign_by_sieve(assignment, stint);
  const int64_t width = assignment.rows.values.width;
  const int64_t rows = stint.problems * stint.count;
  launch(KERNEL(assign_rows),
         threads_for(rows, crew_for(width))
             .over(rows * (assignment.path == Assigning::narrow ? 1 : assignment.centres.count),
                   width),
         assignment, stint, crew_for(width),
         assignment.path == Assigning::narrow ? narrow_width(width) : 0);
}

}  // namespace nearmost::portable
