// The list of devices.
#include "bindings.hpp"

namespace nearmost::python {

void bind_device(nb::module_& module) {
  nb::class_<DeviceInfo>(module, "DeviceInfo")
      .def_ro("name", &DeviceInfo::name)
      .def_ro("backend", &DeviceInfo::backend)
      .def_ro("vendor", &DeviceInfo::vendor)
      .def_ro("model", &DeviceInfo::model)
      .def_ro("driver", &DeviceInfo::driver)
      .def_ro("compute_units", &DeviceInfo::compute_units)
      .def_ro("total_memory", &DeviceInfo::total_memory)
      .def_ro("free_memory", &DeviceInfo::free_memory)
      .def_ro("features", &DeviceInfo::features)
      .def_ro("variants", &DeviceInfo::variants);
  nb::class_<AbsentBackend>(module, "AbsentBackend")
      .def_ro("backend", &AbsentBackend::backend)
      .def_ro("reason", &AbsentBackend::reason);

  const nb::call_guard<ReleaseGil> release;
  module.def("devices", &devices, release);
  module.def("device", &device, release);
  module.def("absent_backends", &absent_backends, release);
}

}  // namespace nearmost::python
