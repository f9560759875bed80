// Measuring one problem's rows against its centres.
#pragma once

#include "backends/portable/pair.hpp"

namespace nearmost::portable {

inline void know_clustering(const Assignment& assignment) {
  known(assignment.rows.values.dtype);
  known(assignment.formula.metric);
}

inline double centre_distance(const Assignment& assignment, int64_t problem, int64_t row,
                              int64_t centre, const Crew& crew) {
  const Points& rows = assignment.rows;
  const Points& centres = assignment.centres;
  return with_stored_type(rows.values.dtype, [&](auto element) {
    using T = decltype(element);
    return distance_between(assignment.formula, assignment.is_float64(),
                            centres.values.row<RealFor<T>>(centres.number(problem, centre)),
                            rows.values.row<T>(rows.number(problem, row)), rows.values.width, crew);
  });
}

/// Each problem of a stint has as many *lines*: its rows, and more to fill up a tile.
struct StintLines {
  Stint stint;

  int64_t per_problem() const { return round_up(stint.count, kTileRows); }
  int64_t count() const { return stint.problems * per_problem(); }
  int64_t problem(int64_t line) const { return stint.first_problem + line / per_problem(); }
  int64_t position(int64_t line) const { return stint.first + line % per_problem(); }
};

}  // namespace nearmost::portable
