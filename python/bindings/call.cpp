// The options and the figures of a call.
#include <new>

#include "bindings.hpp"

namespace nearmost::python {
namespace {

// Callbacks run while the GIL is released, and are copied then too, so they hold no reference of
// their own: the Python options object keeps their targets alive.

/// Every call has this callback, since it is where Ctrl-C is noticed.
Progress progress_for(nb::handle callback) {
  return [callback](int64_t done, int64_t total) {
    const TakeGil gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!callback.is_none()) unless_exiting([&] { callback(done, total); });
  };
}

/// `allocate(shape, dtype)` returns a View of a new array, and itself keeps that array.
Allocator allocator_for(nb::handle allocate) {
  return [allocate](const Shape& shape, DType dtype) {
    const TakeGil gil;
    const nb::object made = unless_exiting([&] { return allocate(shape, name_of(dtype)); });
    const ArrayView& view = nb::cast<const View&>(made).array;
    return Array({std::shared_ptr<void>(), const_cast<void*>(view.data)}, view.dtype, view.shape,
                 view.memory);
  };
}

void warn(const std::string& text) {
  const TakeGil gil;
  if (PyErr_WarnEx(PyExc_RuntimeWarning, text.c_str(), 1) != 0) throw nb::python_error();
}

nb::tuple fields_of(const Stats& stats) {
  return nb::make_tuple(stats.device, stats.variant, stats.path, stats.upload_seconds,
                        stats.compute_seconds, stats.download_seconds, stats.rows_measured,
                        stats.direct_queries, stats.fallback, stats.iterations, stats.hops,
                        stats.rows_compared, stats.resident, stats.ef);
}

}  // namespace

void bind_call(nb::module_& module) {
  nb::class_<CallOptions>(module, "CallOptions")
      .def(
          "__init__",
          [](CallOptions* self, const std::string& device, uintptr_t stream, int stream_device,
             nb::handle progress, nb::handle allocate, bool wait) {
            new (self) CallOptions{device,
                                   stream_of(stream, stream_device),
                                   progress_for(progress),
                                   allocator_for(allocate),
                                   wait,
                                   warn};
          },
          nb::arg("device"), nb::arg("stream"), nb::arg("stream_device"),
          nb::arg("progress").none(), nb::arg("allocate"), nb::arg("wait"), nb::keep_alive<1, 5>(),
          nb::keep_alive<1, 6>());

  nb::class_<Stats>(module, "Stats").def("fields", &fields_of);
  module.def("last_stats", [] { return last_stats(); }, nb::call_guard<ReleaseGil>());
}

}  // namespace nearmost::python
