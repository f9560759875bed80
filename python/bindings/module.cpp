// The extension module, and how C++ errors become Python's.
#include "bindings.hpp"

namespace nb = nanobind;

namespace {

/// Its text may hold a file's name, which need not be UTF-8.
template <class Error>
void add_error(nb::module_& module, const char* name, PyObject* base, const char* about) {
  const nb::handle type =
      PyErr_NewExceptionWithDoc((std::string("nearmost.") + name).c_str(), about, base, nullptr);
  module.attr(name) = type;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* its_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& error) {
          PyErr_Format(static_cast<PyObject*>(its_type), "%s", error.what());
        }
      },
      type.ptr());
}

}  // namespace

NB_MODULE(_core, module) {
  add_error<nearmost::DeviceError>(module, "DeviceError", PyExc_RuntimeError,
                                   "A device is missing, is out of memory or failed.");
  add_error<nearmost::FormatError>(module, "FormatError", PyExc_ValueError,
                                   "A file is damaged, or is not of a kind that nearmost reads.");
  add_error<nearmost::CompileError>(module, "CompileError", PyExc_ValueError,
                                    "A kernel does not compile. The text has the compiler's log.");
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
  nearmost::python::bind_memory(module);
  nearmost::python::bind_stream(module);
  nearmost::python::bind_kernel(module);
  nearmost::python::bind_ops(module);
  nearmost::python::bind_search(module);
  nearmost::python::bind_shards(module);
  nearmost::python::bind_cluster(module);
  nearmost::python::bind_index(module);
  nearmost::python::bind_graph(module);
  nearmost::python::bind_files(module);
}
