// A device's memory pool, and arrays that stay on a device.
#include <nanobind/stl/tuple.h>

#include "bindings.hpp"

namespace nearmost::python {
namespace {

/// Freeing a GPU's array waits for that GPU, and other threads may run meanwhile.
struct Held : Array {
  explicit Held(Array array) : Array(std::move(array)) {}
  Held(const Held&) = default;
  Held(Held&&) = default;

  ~Held() {
    if (memory() == Memory::host() || data() == nullptr) return;
    const ReleaseGil release;
    const Array last(std::move(*this));
  }
};

/// An object that exports the array by DLPack, and keeps it alive.
nb::ndarray<nb::array_api> exporter_of(const Held& array) {
  const nb::capsule owner(new Held(array),
                          [](void* held) noexcept { delete static_cast<Held*>(held); });
  const std::vector<std::size_t> shape(array.shape().begin(), array.shape().end());
  const bool is_on_host = array.memory() == Memory::host();
  return {array.data(),
          shape.size(),
          shape.data(),
          owner,
          nullptr,
          dlpack_type_of(array.dtype()),
          is_on_host ? nb::device::cpu::value : nb::device::cuda::value,
          array.memory().index};
}

auto figures_of(const DeviceMemory& memory) {
  const MemoryStats stats = memory.stats();
  return std::tuple(stats.in_use, stats.cached, stats.peak, stats.hit_rate(), stats.allocations,
                    stats.hits, stats.uploaded, stats.downloaded, stats.upload_bandwidth,
                    stats.download_bandwidth);
}

void copy_between(const CallOptions& call, const View& to, const View& from) {
  copy(output_of(to), from.array, call);
}

}  // namespace

void bind_memory(nb::module_& module) {
  using namespace nb::literals;
  const nb::call_guard<ReleaseGil> release;
  nb::class_<DeviceMemory>(module, "DeviceMemory")
      .def(nb::init<std::string_view>())
      .def("limit", &DeviceMemory::limit)
      .def("set_limit", &DeviceMemory::set_limit, "bytes"_a.none(), release)
      .def("policy", [](const DeviceMemory& memory) { return name_of(memory.policy()); })
      .def(
          "set_policy",
          [](DeviceMemory& memory, std::string_view name) {
            memory.set_policy(parse_memory_policy(name));
          },
          release)
      .def("stats", &figures_of)
      .def("trim", &DeviceMemory::trim, release);

  nb::class_<Held>(module, "Array")
      .def_prop_ro("shape", &Array::shape)
      .def_prop_ro("dtype", [](const Held& array) { return name_of(array.dtype()); })
      .def_prop_ro("nbytes",
                   [](const Held& array) { return array.view().size() * size_of(array.dtype()); })
      .def_prop_ro("device", [](const Held& array) { return name_of(array.memory()); })
      .def(
          "view", [](const Held& array) { return View{{}, array.view()}; }, nb::keep_alive<0, 1>())
      .def("exporter", &exporter_of);
  module.def(
      "empty",
      [](const CallOptions& call, const Shape& shape, std::string_view dtype) {
        return Held(empty(shape, dtype_named(dtype), call));
      },
      release);
  module.def(
      "asarray",
      [](const CallOptions& call, const View& array) { return Held(asarray(array.array, call)); },
      release);
  module.def("copy", &copy_between, release);
}

}  // namespace nearmost::python
