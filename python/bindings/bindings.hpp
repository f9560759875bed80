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

template <class Index>
void bind_index_facts(nb::class_<Index>& index_class) {
  index_class.def_prop_ro("size", &Index::size)
      .def_prop_ro("width", &Index::width)
      .def_prop_ro("metric", [](const Index& index) { return name_of(index.metric()); })
      .def_prop_ro("device", &Index::device)
      .def_prop_ro("memory_bytes", &Index::memory_bytes)
      .def_prop_ro("stats", [](const Index& index) { return index.stats(); });
}

void bind_array(nb::module_& module);
void bind_call(nb::module_& module);
void bind_cluster(nb::module_& module);
void bind_device(nb::module_& module);
void bind_graph(nb::module_& module);
void bind_ops(nb::module_& module);
void bind_search(nb::module_& module);

}  // namespace nearmost::python
