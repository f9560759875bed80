// relu, add and scale.
#include "core/element.hpp"
#include "nearmost/ops.hpp"
#include "ops/operation.hpp"

namespace nearmost {
namespace {

Array map_elements(ElementMap map, const ArrayView& a, const ArrayView* b,
                   const MapOptions& options) {
  map.dtype = common_type(a.dtype, b != nullptr ? b->dtype : a.dtype);
  map.count = a.size();
  Array result;
  run_on_device(options.call, job_over({&a, b, pointer_to(options.out)}), [&](Call& call) {
    const auto dense = [&](std::string_view name, const ArrayView& array) {
      const Input input = input_of(name, array);
      const bool must_copy = !input.is_dense() || is_in_the_way(array, options.out, true);
      return (must_copy ? copy_of : borrow)(call, input, map.dtype, Use::scratch);
    };
    Output output(call, a.shape, result_type(map.dtype), a.memory, options.out);
    const Resident first = dense(b != nullptr ? "a" : "x", a);
    const Resident second = b != nullptr ? dense("b", *b) : Resident{};
    map.a = first.matrix.data;
    map.b = second.matrix.data;
    map.out = output.data();
    call.queue().map_elements(map);
    call.stats().path = "elements";
    result = output.deliver();
  });
  return result;
}

}  // namespace

Array relu(const ArrayView& x, const MapOptions& options) {
  return map_elements({.kind = ElementMap::Kind::relu}, x, nullptr, options);
}

Array add(const ArrayView& a, const ArrayView& b, const MapOptions& options) {
  check_same_shape(a, b);
  return map_elements({.kind = ElementMap::Kind::add}, a, &b, options);
}

Array scale(const ArrayView& x, double factor, const MapOptions& options) {
  return map_elements({.kind = ElementMap::Kind::scale, .factor = factor}, x, nullptr, options);
}

}  // namespace nearmost
