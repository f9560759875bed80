// pairwise: the matrix of distances between two sets of rows.
#include <algorithm>
#include <array>

#include "core/element.hpp"
#include "core/names.hpp"
#include "nearmost/ops.hpp"
#include "ops/all_pairs.hpp"
#include "ops/blocks.hpp"
#include "ops/frame.hpp"
#include "ops/operation.hpp"
#include "runtime/afar.hpp"
#include "runtime/conveyor.hpp"

namespace nearmost {
namespace {

// With fewer columns or rows than these, products save less than centring and doubts cost.
constexpr int64_t kNarrowestProduct = 24;
constexpr int64_t kFewestProductRows = 96;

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

}  // namespace nearmost
