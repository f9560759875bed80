// nearest_centers: one assignment, for centres that are given.
#include <algorithm>

#include "cluster/present.hpp"
#include "cluster/request.hpp"
#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "runtime/afar.hpp"
#include "runtime/choice.hpp"
#include "runtime/conveyor.hpp"
#include "runtime/output.hpp"

namespace nearmost {
namespace {

void check_shapes(const Shape& rows, const Shape& centres) {
  if (centres.size() < 2 || centres.size() > 3 || std::ranges::contains(centres, 0)) {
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

/// Rows are widened to meet float64 centres.
DType type_to_label(const Input& rows, const Input& centres) {
  return result_type(centres.matrix.dtype) == DType::float64 ? DType::float64
                                                             : stored_as(rows.matrix.dtype);
}

/// Writes the labels from the `first` on. Only a single problem is ever taken in pieces.
void label(Call& call, const Input& rows, const Input& centres, int64_t problems, Metric metric,
           Output& labels, int64_t first) {
  const DType dtype = type_to_label(rows, centres);
  const auto label_piece = [&](const Matrix& piece, int64_t done) {
    const Dataset data = make_dataset(call, rows.name, {piece, nullptr}, problems, metric, done);
    auto* room = static_cast<int64_t*>(labels.part(first + done, piece.count));
    Assigner(call, data, Path::automatic, room, /*is_one_pass=*/true)
        .label_all({data, load_centres(call, centres, data)});
  };
  if (problems > 1) return label_piece(borrow(call, rows, dtype, Use::scratch).matrix, 0);
  const int64_t beside_row = Present::bytes_per_row(call, rows.matrix.width);
  const Resident all = reach(call, rows, dtype, beside_row);
  for_each_piece(call, input_of(call, rows.name, all.matrix), dtype, beside_row, label_piece);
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
  const Matrix as_read{nullptr, type_to_label(input, centres), input.matrix.count,
                       input.matrix.width};
  const Job job{rows.memory != Memory::host() ? rows.memory : centers.memory,
                assignment_cost_of(as_read, centres.matrix.count / problems, 1), 1};

  Array result;
  run_on_device(options, job, [&](Call& call) {
    Output labels(call, {rows.shape.begin(), rows.shape.end() - 1}, DType::int64, rows.memory);
    const int64_t at_once = problems_at_once(call, input, problems, 4 * centres.bytes() / problems);
    for (int64_t first = 0; first < problems && input.matrix.count > 0; first += at_once) {
      const int64_t count = std::min(at_once, problems - first);
      const bool is_all = count == problems;
      const std::string rows_name = is_all ? "rows" : name_of_part("rows", first, count);
      const std::string centres_name = is_all ? "centers" : name_of_part("centers", first, count);
      label(call, is_all ? input : input_of(rows_name, slice_of(rows, first, count)),
            is_all ? centres : input_of(centres_name, slice_of(centers, first, count)), count,
            metric, labels, first * (input.matrix.count / problems));
    }
    result = labels.deliver();
  });
  return result;
}

Array KMeansFit::predict(const ArrayView& rows, const CallOptions& options) const {
  return nearest_centers(rows, centers.view(), metric, options);
}

}  // namespace nearmost
