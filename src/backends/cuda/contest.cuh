// Measuring one problem's rows against its centres, a team to a row.
#pragma once

#include "backends/cuda/pair.cuh"

namespace nearmost::cuda {

template <Metric Kind, class T>
__device__ double centre_distance(const Assignment& assignment, int64_t problem, const T* row,
                                  int64_t centre) {
  const Points& centres = assignment.centres;
  const int64_t width = centres.values.width;
  const auto* values = centres.values.row<RealFor<T>>(centres.number(problem, centre));
  const Sums sums = sum_rows<Kind>(values, row, width);
  return distance_of({Kind}, sums, std::is_same_v<T, double>, values, row, width);
}

/// Calls `visit` with the metric as a constant, and a value of the rows' type.
template <class Visit>
void with_clustering(const Assignment& assignment, Visit visit) {
  with_stored_type(assignment.rows.values.dtype, [&](auto element) {
    if (assignment.formula.metric == Metric::cosine)
      return visit(MetricConstant<Metric::cosine>(), element);
    visit(MetricConstant<Metric::euclidean>(), element);
  });
}

}  // namespace nearmost::cuda
