// measure_labels: each row's distance to its own centre.
#include "backends/portable/contest.hpp"

namespace nearmost::portable {
namespace {

NEARMOST_KERNEL void measure_own(const Assignment& assignment, const Residuals& residuals,
                                 int crew_size) {
  know_clustering(assignment);
  const Points& rows = assignment.rows;
  const Crew crew(known(crew_size));
  const int64_t number = crew.number();
  if (number >= rows.values.count) return;
  const int64_t problem = number / rows.count;
  const int64_t label = assignment.labels[number];
  const double distance =
      centre_distance(assignment, problem, number - problem * rows.count, label, crew);
  if (!crew.leads()) return;
  residuals.write(assignment, rows.frames[problem], number, distance);
  if (residuals.counts != nullptr)
    add_to_wide(residuals.counts[assignment.centres.number(problem, label)], 1);
}

}  // namespace

void PortableQueue::measure_labels(const Assignment& assignment, const Residuals& residuals) {
  const Matrix& rows = assignment.rows.values;
  const int crew = crew_for(rows.width);
  launch(KERNEL(measure_own), threads_for(rows.count, crew).over(rows.count, rows.width),
         assignment, residuals, crew);
}

}  // namespace nearmost::portable
