// matmul: a matrix product, by the kernels of the dot distance.
#include <algorithm>

#include "core/element.hpp"
#include "nearmost/ops.hpp"
#include "ops/all_pairs.hpp"
#include "ops/blocks.hpp"
#include "ops/operation.hpp"
#include "ops/rowwise.hpp"

namespace nearmost {

Array matmul(const ArrayView& a, const ArrayView& b, const MatmulOptions& options) {
  const Input a_input = rows_of("a", a);
  rows_of("b", b);
  if (a.shape.back() != b.shape.front()) {
    throw ValueError(message("a has shape ", describe(a.shape), " but b has shape ",
                             describe(b.shape),
                             "; the last axis of a must be as long as the first of b"));
  }
  // A product is the negated dot distance between the rows of `a` and those of `b` transposed.
  const ArrayView transposed(b.data, b.dtype, {b.shape.rbegin(), b.shape.rend()},
                             {b.strides.rbegin(), b.strides.rend()}, b.memory);
  const Input b_input = rows_of("b, transposed,", transposed);
  const DType dtype = common_type(a.dtype, b.dtype);

  Array result;
  run_on_device(
      options.call, job_for(job_over({&a, &b}), a_input.matrix, b_input.matrix, Metric::dot),
      [&](Call& call) {
        Output output(call, shape_of_pairs(a, transposed), result_type(dtype), a.memory);
        const auto is_read_in_place = [&](const Input& input) {
          return call.traits().tiles_take_any_strides && input.memory == call.backend().memory() &&
                 input.matrix.dtype == dtype;
        };
        // Transposing a large matrix for the sake of a few rows would cost more than a tile wastes.
        const Input& longer = a_input.matrix.count > b_input.matrix.count ? a_input : b_input;
        // But a GPU does not share out a float64 tile's columns, so few, long rows would idle it.
        const bool idles = dtype == DType::float64 && call.backend().memory() != Memory::host() &&
                           longer.matrix.count < longer.matrix.width;
        const bool is_transposed = !longer.has_plain_rows() && is_read_in_place(longer) && !idles &&
                                   terms_of(a_input.matrix, b_input.matrix) > kTinyJob;
        const bool has_tiles =
            is_transposed || wants_tiles(call, Metric::dot, a_input.matrix, b_input.matrix);
        const auto bring = [&](const Input& input) {
          return has_tiles && is_read_in_place(input) ? Resident{input.matrix, nullptr}
                                                      : borrow(call, input, dtype, Use::scratch);
        };
        const Resident a_rows = bring(a_input);
        const Resident b_rows = bring(b_input);

        const int64_t width = a.shape.back();
        if (!has_tiles && std::min(a_rows.matrix.count, b_rows.matrix.count) == 1) {
          const Matrix& rows = (&longer == &a_input ? a_rows : b_rows).matrix;
          const void* vector = (&longer == &a_input ? b_rows : a_rows).matrix.data;
          map_rows(call, RowMap::Kind::dot, rows, {vector, dtype, rows.count, width, 0},
                   output.data());
        } else {
          const bool is_float64 = dtype == DType::float64;
          const RouteQuestion question{
              .formula = {Metric::dot},
              .width = width,
              .float64_entries = is_float64,
              .is_mixed = options.precision == Precision::mixed && !is_float64,
              .sign = -1};
          fill_matrix(call,
                      {.a = {a_rows.matrix},
                       .b = {b_rows.matrix},
                       .formula = question.formula,
                       .sign = -1,
                       .only_enqueues = true,
                       .route = has_tiles ? route_for(question, call.traits()) : Route{}},
                      output);
        }
        result = output.deliver();
      });
  return result;
}

}  // namespace nearmost
