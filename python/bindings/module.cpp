// The extension module, and how C++ errors become Python's.
#include "bindings.hpp"

namespace nb = nanobind;

NB_MODULE(_core, module) {
  const nb::exception<nearmost::DeviceError> device_error(module, "DeviceError",
                                                          PyExc_RuntimeError);
  device_error.attr("__module__") = "nearmost";
  device_error.attr("__doc__") = "A device is missing, is out of memory or failed.";
  // nearmost::ValueError needs no rule: nanobind maps its base class to ValueError.
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const nearmost::TypeError& error) {
      PyErr_SetString(PyExc_TypeError, error.what());
    }
  });
  nearmost::python::bind_array(module);
  nearmost::python::bind_call(module);
  nearmost::python::bind_device(module);
  nearmost::python::bind_ops(module);
  nearmost::python::bind_search(module);
  nearmost::python::bind_cluster(module);
  nearmost::python::bind_graph(module);
}
