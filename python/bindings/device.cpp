// The list of devices, and choosing among them.
#include <nanobind/stl/tuple.h>

#include "bindings.hpp"

namespace nearmost::python {

namespace {

/// A Using that Python ends when it chooses, not when it is collected.
struct Scope {
  std::optional<Using> held;
};

auto advise(std::string_view operation, int64_t rows, int64_t dim, std::optional<int64_t> queries,
            int64_t k, std::string_view metric, std::string_view dtype,
            const std::string& data_on) {
  const Recommendation advice = recommend(
      operation, {rows, dim, queries, k, parse_metric(metric), dtype_named(dtype), data_on});
  std::vector<std::tuple<std::string, double>> seconds;
  seconds.reserve(advice.estimates.size());
  for (const Estimate& each : advice.estimates) seconds.emplace_back(each.device, each.seconds());
  return std::tuple(advice.device, seconds, advice.plan);
}

}  // namespace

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

  using namespace nb::literals;
  const nb::call_guard<ReleaseGil> release;
  module.def("devices", &devices, release);
  module.def(
      "device",
      [](std::string_view name, std::string_view prefer) {
        return device(name, parse_preference(prefer));
      },
      release);
  module.def("default_device", &default_device, release);
  module.def("set_default_device", &set_default_device, release);
  module.def("recommend", &advise, "operation"_a, "rows"_a, "dim"_a, "queries"_a.none(), "k"_a,
             "metric"_a, "dtype"_a, "data_on"_a, release);
  nb::class_<Scope>(module, "Scope")
      .def(nb::init<>())
      .def(
          "enter",
          [](Scope& scope, std::string_view name, std::optional<int64_t> threads) {
            scope.held.emplace(name, threads);
          },
          "device"_a, "threads"_a.none(), release)
      .def("leave", [](Scope& scope) { scope.held.reset(); });
  module.def("absent_backends", &absent_backends, release);
}

}  // namespace nearmost::python
