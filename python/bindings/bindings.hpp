// What the binding files share. Each binds the public header of its name.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "gil.hpp"
#include "nearmost/nearmost.hpp"

namespace nearmost::python {

namespace nb = nanobind;

/// A view of a Python array, which it keeps alive.
struct View {
  nb::ndarray<nb::ro> owner;
  ArrayView array;
};

inline std::optional<ArrayView> array_of(const View* view) {
  return view != nullptr ? std::optional(view->array) : std::nullopt;
}

/// Python has checked that the array may be written.
inline OutputView output_of(const View& view) {
  const ArrayView& array = view.array;
  return {const_cast<void*>(array.data), array.dtype, array.shape, array.strides, array.memory};
}

inline std::optional<OutputView> output_of(const View* view) {
  return view != nullptr ? std::optional(output_of(*view)) : std::nullopt;
}

/// The string that `make` returns, which runs without the GIL.
template <class Make>
nb::bytes bytes_from(const Make& make) {
  const std::string made = [&] {
    const ReleaseGil release;
    return make();
  }();
  return nb::bytes(made.data(), made.size());
}

/// Python passes streams as integers.
inline CudaStream stream_of(uintptr_t handle, int device) {
  return {reinterpret_cast<void*>(handle), device};  // NOLINT(performance-no-int-to-ptr)
}

DType dtype_named(std::string_view name);
nb::dlpack::dtype dlpack_type_of(DType dtype);

void bind_array(nb::module_& module);
void bind_call(nb::module_& module);
void bind_cluster(nb::module_& module);
void bind_device(nb::module_& module);
void bind_files(nb::module_& module);
void bind_graph(nb::module_& module);
void bind_index(nb::module_& module);
void bind_kernel(nb::module_& module);
void bind_memory(nb::module_& module);
void bind_ops(nb::module_& module);
void bind_search(nb::module_& module);
void bind_shards(nb::module_& module);
void bind_stream(nb::module_& module);

}  // namespace nearmost::python
