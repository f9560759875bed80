// The extension module, and how C++ errors become Python's.
#include "bindings.hpp"

namespace nb = nanobind;

NB_MODULE(_core, module) {
  const nb::exception<nearmost::DeviceError> device_error(module, "DeviceError",
                                                          PyExc_RuntimeError);
  device_error.attr("__module__") = "nearmost";
  device_error.attr("__doc__") = "A device is missing, is out of memory or failed.";
  const nb::exception<nearmost::FormatError> format_error(module, "FormatError", PyExc_ValueError);
  format_error.attr("__module__") = "nearmost";
  format_error.attr("__doc__") = "A file is damaged, or is not of a kind that nearmost reads.";
  // nearmost::ValueError needs no rule: nanobind maps its base class to ValueError.
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const nearmost::TypeError& error) {
      PyErr_SetString(PyExc_TypeError, error.what());
    } catch (const std::filesystem::filesystem_error& error) {
      errno = error.code().value();
      PyErr_SetFromErrnoWithFilename(PyExc_OSError, error.path1().c_str());
    }
  });
  nearmost::python::bind_array(module);
  nearmost::python::bind_call(module);
  nearmost::python::bind_device(module);
  nearmost::python::bind_ops(module);
  nearmost::python::bind_search(module);
  nearmost::python::bind_cluster(module);
  nearmost::python::bind_index(module);
  nearmost::python::bind_graph(module);
  nearmost::python::bind_files(module);
}
