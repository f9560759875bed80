// nearest_centers: one assignment, for centres that are given.
#include "cluster/assigner.hpp"
#include "cluster/request.hpp"
#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "runtime/choice.hpp"
#include "runtime/output.hpp"

namespace nearmost {
namespace {

void check_shapes(const Shape& rows, const Shape& centres) {
  if (centres.size() < 2 || centres.size() > 3 ||
      std::count(centres.begin(), centres.end(), 0) > 0) {
    throw ValueError(message("centers has shape ", describe(centres),
                             "; pass [k, width] or [batch, k, width], with none of them 0"));
  }
  const bool is_batch = centres.size() == 3;
  const bool fits =
      is_batch ? rows.size() == 3 && rows[0] == centres[0] : rows.size() == 1 || rows.size() == 2;
  if (fits && rows.back() == centres.back()) return;
  throw ValueError(message("rows has shape ", describe(rows), " but the centres have shape ",
                           describe(centres), "; pass (", is_batch ? message(centres[0], ", ") : "",
                           "m, ", centres.back(), ")"));
}

}  // namespace

Array nearest_centers(const ArrayView& rows, const ArrayView& centers, Metric metric,
                      const CallOptions& options) {
  check_clustering_metric(metric);
  check_shapes(rows.shape, centers.shape);
  const Input input = input_of("rows", rows);
  const Input centres = input_of("centers", centers);
  const int64_t problems = centers.shape.size() == 3 ? centers.shape[0] : 1;
  check_row_count("rows", input.matrix.count / problems);
  check_row_count("centers", centres.matrix.count / problems);
  const Job job{rows.memory != Memory::host() ? rows.memory : centers.memory,
                assignment_cost_of(input.matrix, centres.matrix.count / problems, 1), 1};

  Array result;
  run_on_device(options, job, [&](Call& call) {
    Output labels(call, {rows.shape.begin(), rows.shape.end() - 1}, DType::int64, rows.memory);
    if (input.matrix.count > 0) {
      const DType dtype =
          result_type(centers.dtype) == DType::float64 ? DType::float64 : stored_as(rows.dtype);
      const Dataset data =
          make_dataset(call, "rows", borrow(call, input, dtype, Use::scratch), problems, metric);
      Assigner(call, data, Path::automatic, static_cast<int64_t*>(labels.data()))
          .label_all({data, load_centres(call, centres, data)});
    }
    result = labels.deliver();
  });
  return result;
}

Array KMeansFit::predict(const ArrayView& rows, const CallOptions& options) const {
  return nearest_centers(rows, centers.view(), metric, options);
}

}  // namespace nearmost
