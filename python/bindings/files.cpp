// Opening index files.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/variant.h>

#include "bindings.hpp"

namespace nearmost::python {

void bind_files(nb::module_& module) {
  using namespace nb::literals;
  module.def(
      "load",
      [](const CallOptions& call, const std::filesystem::path& path, bool mmap,
         std::optional<bool> verify,
         const std::string& metric) { return load(path, {mmap, verify, metric, call}); },
      "call"_a, "path"_a, "mmap"_a, "verify"_a.none(), "metric"_a, nb::call_guard<ReleaseGil>());
  module.def("from_bytes", [](const CallOptions& call, const nb::bytes& content) {
    const std::string_view view(content.c_str(), content.size());
    const ReleaseGil release;
    return from_bytes(view, {.call = call});
  });
}

}  // namespace nearmost::python
