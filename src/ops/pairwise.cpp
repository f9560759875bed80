// pairwise and matmul.
#include <algorithm>
#include <array>

#include "core/element.hpp"
#include "core/names.hpp"
#include "nearmost/ops.hpp"
#include "ops/blocks.hpp"
#include "ops/frame.hpp"
#include "ops/operation.hpp"
#include "ops/rowwise.hpp"
#include "runtime/afar.hpp"
#include "runtime/conveyor.hpp"

namespace nearmost {
namespace {

// With fewer columns or rows than these, products save less than centring and doubts cost.
constexpr int64_t kNarrowestProduct = 24;
constexpr int64_t kFewestProductRows = 96;
// Up to this many terms, a tile's set-up costs more than it saves.
constexpr double kTinyJob = 8192;

/// The axes of `a` and `b` that count rows. A vector has none.
Shape shape_of_pairs(const ArrayView& a, const ArrayView& b) {
  Shape shape(a.shape.begin(), a.shape.end() - 1);
  shape.insert(shape.end(), b.shape.begin(), b.shape.end() - 1);
  return shape;
}

double terms_of(const Matrix& a, const Matrix& b) {
  return static_cast<double>(a.count) * static_cast<double>(b.count) * static_cast<double>(a.width);
}

Job job_for(Job job, const Matrix& a, const Matrix& b, Metric metric) {
  job.cost = pairs_cost_of(a, b, metric);
  job.may_repeat = true;
  job.total = a.count;
  return job;
}

bool wants_tiles(const Call& call, Metric metric, const Matrix& a, const Matrix& b) {
  return terms_of(a, b) > kTinyJob &&
         !suits_pairs(metric, std::min(a.count, b.count), a.width, call.traits());
}

/// Each piece of `b` meets each piece of `a`, and is inspected then. Returns the range of both.
Range fill_in_pieces(Call& call, const DistanceMatrix& whole, DType dtype, const double* centre,
                     Output& output) {
  Range range;
  const auto for_each_side = [&](const Input& rows, const auto& visit) {
    for_each_piece(call, rows, dtype, sizeof(RowTerms), [&](const Matrix& piece, int64_t first) {
      const NamedRows named{rows.name, piece, rows.first_row + first};
      const Inspected facts = inspect(call, {&named, 1}, whole.formula.metric, centre,
                                      whole.route.tiles.has_value(), Use::scratch)[0];
      range = range.with(facts.range);
      visit(Side{piece, facts.terms.get()}, rows.first_row + first);
    });
  };
  DistanceMatrix part = whole;
  for_each_side(input_of(call, "a", whole.a.rows), [&](const Side& a, int64_t first_row) {
    part.a = a;
    part.first_row = first_row;
    const int64_t skipped = whole.is_symmetric ? first_row : 0;
    const Input rest =
        input_of(call, "b", whole.b.rows).slice(skipped, whole.all_columns - skipped);
    for_each_side(rest, [&](const Side& b, int64_t first_column) {
      part.b = b;
      part.first_column = first_column;
      fill_matrix(call, part, output);
    });
  });
  return range;
}

}  // namespace

Precision parse_precision(std::string_view name) {
  return parse_name<Precision>("precision", name, std::array{"full", "mixed"});
}

Array pairwise(const ArrayView& a, const std::optional<ArrayView>& b,
               const PairwiseOptions& options) {
  const Formula formula = formula_of(options.metric, options.p);
  const ArrayView& other = b ? *b : a;
  const Input a_input = rows_of("a", a);
  const Input b_input = rows_of("b", other);
  const int64_t width = a_input.matrix.width;
  if (b_input.matrix.width != width) {
    throw ValueError(message("a has shape ", describe(a.shape), " but b has shape ",
                             describe(other.shape), "; their widths must be equal"));
  }
  check_type_for(formula.metric, "a", a.dtype);
  check_type_for(formula.metric, "b", other.dtype);
  const DType dtype = common_type(a.dtype, other.dtype);
  Job job = job_for(job_over({&a, pointer_to(b), pointer_to(options.out)}), a_input.matrix,
                    b_input.matrix, formula.metric);
  job.only_enqueues = false;
  job.may_repeat =
      !is_in_the_way(a, options.out, false) && !is_in_the_way(other, options.out, false);

  Array result;
  run_on_device(options.call, job, [&](Call& call) {
    Output output(call, shape_of_pairs(a, other), result_type(dtype), a.memory, options.out);
    const auto bring = [&](const Input& input, const ArrayView& array) {
      return is_in_the_way(array, options.out, false)
                 ? copy_anywhere(call, input, dtype, sizeof(RowTerms), Use::scratch)
                 : reach(call, input, dtype, sizeof(RowTerms));
    };
    const Resident a_rows = bring(a_input, a);
    const Resident b_rows = b ? bring(b_input, other) : a_rows;

    const bool has_tiles = wants_tiles(call, formula.metric, a_rows.matrix, b_rows.matrix);
    const bool is_centred =
        has_tiles && is_euclidean(formula.metric) && width >= kNarrowestProduct &&
        std::min(a_rows.matrix.count, b_rows.matrix.count) >= kFewestProductRows;
    const OwnedFrame frame =
        is_centred ? choose_frame(call, a_rows.matrix, formula.metric, Use::scratch) : OwnedFrame{};
    const std::array<NamedRows, 2> sides{{{"a", a_rows.matrix}, {"b", b_rows.matrix}}};
    const bool is_whole =
        !a_rows.matrix.is_afar && !b_rows.matrix.is_afar &&
        call.fits((a_rows.matrix.count + b_rows.matrix.count) * int64_t{sizeof(RowTerms)});
    // Rows that pass in pieces are not read beforehand, unless an error would then spoil `out`.
    const bool guesses = !is_whole && !options.out && terms_of(a_rows.matrix, b_rows.matrix) > 0 &&
                         is_ordinary({}, formula.metric);
    const auto facts = guesses ? std::array<Inspected, 2>{}
                               : inspect(call, {sides.data(), b ? 2U : 1U}, formula.metric,
                                         frame.centre.get(), has_tiles && is_whole, Use::scratch);
    const Inspected& a_facts = facts[0];
    const Inspected& b_facts = facts[b ? 1 : 0];

    const auto route_in = [&](const Range& range) {
      const bool is_float64 = dtype == DType::float64;
      const bool is_mixed = options.precision == Precision::mixed && !is_float64;
      const RouteQuestion question{formula, width, is_float64, range, frame.centre.get(), is_mixed};
      return has_tiles ? route_for(question, call.traits()) : Route{};
    };
    DistanceMatrix matrix{.a = {a_rows.matrix, a_facts.terms.get()},
                          .b = {b_rows.matrix, b_facts.terms.get()},
                          .formula = formula,
                          .is_symmetric = !b && a.shape.size() == 2,
                          .route = route_in(a_facts.range.with(b_facts.range))};
    if (is_whole) {
      fill_matrix(call, matrix, output);
    } else if (const Range range = fill_in_pieces(call, matrix, dtype, frame.centre.get(), output);
               guesses && !is_ordinary(range, formula.metric)) {
      matrix.route = route_in(range);
      fill_in_pieces(call, matrix, dtype, frame.centre.get(), output);
    }
    if (matrix.is_symmetric && a_rows.matrix.count > 0) output.mirror();
    result = output.deliver();
  });
  return result;
}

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
        const bool is_transposed = !longer.has_plain_rows() && is_read_in_place(longer) &&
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
