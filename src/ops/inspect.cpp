// Inspects rows: the range of their values, their terms, and whether a metric takes them.
#include "ops/inspect.hpp"

#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "runtime/conveyor.hpp"
#include "runtime/devices.hpp"

namespace nearmost {
namespace {

Range checked_range(const Extent& extent, const NamedRows& matrix, Metric metric) {
  if (extent.first_not_finite != Status::kNone)
    refuse_non_finite(matrix.describe(static_cast<int64_t>(extent.first_not_finite)));
  const std::string_view remedy =
      metric == Metric::jaccard ? "jaccard needs none" : matrix.if_negative;
  if (!remedy.empty() && extent.first_negative != Status::kNone) {
    throw ValueError(message(matrix.describe(static_cast<int64_t>(extent.first_negative)),
                             " has a negative value; ", remedy));
  }
  if (extent.smallest_bits == Status::kNone) return {};
  return {from_bits<double>(extent.smallest_bits),
          from_bits<double>(~extent.largest_bits_inverted)};
}

/// The host reads its own memory sooner than it could send it.
Range range_afar(Call& call, NamedRows named, Metric metric) {
  Call host(call, backend_of(Memory::host()));
  Input input{named.name, named.rows, Memory::host(), {}, named.first_row};
  const DType dtype = stored_as(input.matrix.dtype);
  input.matrix.is_afar = input.matrix.dtype != dtype || !input.has_plain_rows();
  named.problem_rows = 0;
  Range range;
  for_each_piece(host, input, dtype, 0, [&](const Matrix& piece, int64_t first) {
    named.rows = piece;
    named.first_row = input.first_row + first;
    range = range.with(inspect(host, {&named, 1}, metric, nullptr, false, Use::scratch)[0].range);
  });
  return range;
}

}  // namespace

std::string NamedRows::describe(int64_t row) const {
  if (problem_rows == 0 || problem_rows == rows.count)
    return message("row ", first_row + row, " of ", name);
  return message("row ", row % problem_rows, " of ", name, "[", row / problem_rows, "]");
}

void check_type_for(Metric metric, std::string_view name, DType dtype) {
  if (!is_bit_metric(metric) || dtype == DType::uint8) return;
  throw TypeError(message(name, " holds ", name_of(dtype), " but ", name_of(metric),
                          " reads the bits of uint8; pack them with numpy.packbits"));
}

std::array<Inspected, 2> inspect(Call& call, std::span<const NamedRows> matrices, Metric metric,
                                 const double* centre, bool for_tiles, Use use) {
  using Extents = std::array<Extent, 2>;
  std::array<Inspected, 2> inspected;
  const bool has_terms = for_tiles && (centre != nullptr || metric == Metric::cosine ||
                                       metric == Metric::jaccard || metric == Metric::bit_jaccard);
  if (is_bit_metric(metric) && !has_terms) return inspected;
  if (matrices.front().rows.is_afar || matrices.back().rows.is_afar) {
    for (std::size_t i = 0; i < matrices.size(); ++i) {
      inspected[i] = matrices[i].rows.is_afar
                         ? Inspected{nullptr, range_afar(call, matrices[i], metric)}
                         : inspect(call, matrices.subspan(i, 1), metric, centre, for_tiles, use)[0];
    }
    return inspected;
  }
  const auto on_device = call.allocate<Extent>(2, Use::scratch);
  call.queue().fill(on_device.get(), 0xFF, sizeof(Extents));
  for (std::size_t i = 0; i < matrices.size(); ++i) {
    if (has_terms) inspected[i].terms = call.allocate<RowTerms>(matrices[i].rows.count, use);
    call.queue().inspect(
        {matrices[i].rows, metric, centre, inspected[i].terms.get(), on_device.get() + i});
  }
  Extents extents;
  call.queue().copy(extents.data(), on_device.get(), sizeof extents);
  for (std::size_t i = 0; i < matrices.size(); ++i)
    inspected[i].range = checked_range(extents[i], matrices[i], metric);
  return inspected;
}

}  // namespace nearmost
