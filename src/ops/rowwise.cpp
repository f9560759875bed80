// normalize, softmax and dot.
#include "ops/rowwise.hpp"

#include "core/element.hpp"
#include "nearmost/ops.hpp"
#include "ops/operation.hpp"

namespace nearmost {
namespace {

Array rescale_rows(RowMap::Kind kind, const ArrayView& x, const MapOptions& options) {
  check_has_axis("x", x);
  const Input input = input_of("x", x);
  Array result;
  run_on_device(options.call, job_over({&x, pointer_to(options.out)}), [&](Call& call) {
    Output output(call, x.shape, result_type(x.dtype), x.memory, options.out);
    const Resident rows = (is_in_the_way(x, options.out, true) ? copy_of : borrow)(
        call, input, stored_as(x.dtype), Use::scratch);
    map_rows(call, kind, rows.matrix, {}, output.data());
    result = output.deliver();
  });
  return result;
}

}  // namespace

void map_rows(Call& call, RowMap::Kind kind, const Matrix& a, const Matrix& b, void* out) {
  using Phase = RowMap::Phase;
  const bool is_dot = kind == RowMap::Kind::dot;
  Queue& queue = call.queue();
  call.stats().path = "rows";
  if (a.count == 0) return;
  if (a.width == 0) return queue.fill(out, 0, is_dot ? a.count * size_of(result_type(a.dtype)) : 0);

  const int64_t piece = call.traits().row_piece;
  RowMap map{kind, Phase::whole, a, b, out, piece, divide_up(a.width, piece)};
  if (map.pieces == 1) return queue.map_rows(map);
  const auto partials = call.allocate<Partial>(a.count * map.pieces, Use::scratch);
  map.partials = partials.get();
  for (const Phase phase : {Phase::reduce, Phase::combine, Phase::write}) {
    map.phase = phase;
    if (phase != Phase::write || !is_dot) queue.map_rows(map);
  }
}

Array normalize(const ArrayView& x, const MapOptions& options) {
  return rescale_rows(RowMap::Kind::normalize, x, options);
}

Array softmax(const ArrayView& x, const MapOptions& options) {
  return rescale_rows(RowMap::Kind::softmax, x, options);
}

Array dot(const ArrayView& a, const ArrayView& b, const CallOptions& options) {
  check_same_shape(a, b);
  check_has_axis("a", a);
  const DType dtype = common_type(a.dtype, b.dtype);
  Array result;
  run_on_device(options, job_over({&a, &b}), [&](Call& call) {
    Output output(call, {a.shape.begin(), a.shape.end() - 1}, result_type(dtype), a.memory);
    const Resident first = borrow(call, input_of("a", a), dtype, Use::scratch);
    const Resident second = borrow(call, input_of("b", b), dtype, Use::scratch);
    map_rows(call, RowMap::Kind::dot, first.matrix, second.matrix, output.data());
    result = output.deliver();
  });
  return result;
}

}  // namespace nearmost
