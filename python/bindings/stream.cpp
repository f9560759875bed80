// Streams and events.
#include "bindings.hpp"

namespace nearmost::python {

void bind_stream(nb::module_& module) {
  const nb::call_guard<ReleaseGil> release;
  nb::class_<Event>(module, "Event", "A place in a stream's work.")
      .def("is_done", &Event::is_done, "Whether the work before it has run.")
      .def("synchronize", &Event::synchronize, "Waits for that work.", release)
      .def("seconds_since", &Event::seconds_since, nb::arg("earlier"), "It waits for both events.",
           release);
  nb::class_<Stream>(module, "Stream")
      .def(nb::init<std::string_view>(), release)
      .def_prop_ro("device", &Stream::device)
      .def_prop_ro(
          "handle",
          [](const Stream& stream) { return reinterpret_cast<uintptr_t>(stream.cuda().handle); })
      .def_prop_ro("gpu", [](const Stream& stream) { return stream.cuda().device; })
      .def("synchronize", &Stream::synchronize, release)
      .def("record", &Stream::record)
      .def("wait", &Stream::wait, release);
  module.def("synchronize", &synchronize, release);
}

}  // namespace nearmost::python
