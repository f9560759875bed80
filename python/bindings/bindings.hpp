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

void bind_array(nb::module_& module);
void bind_call(nb::module_& module);
void bind_cluster(nb::module_& module);
void bind_device(nb::module_& module);
void bind_files(nb::module_& module);
void bind_graph(nb::module_& module);
void bind_index(nb::module_& module);
void bind_ops(nb::module_& module);
void bind_search(nb::module_& module);

}  // namespace nearmost::python
