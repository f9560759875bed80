// Users' kernels.
#include <nanobind/stl/variant.h>

#include "bindings.hpp"

namespace nearmost::python {
namespace {

using Argument = std::variant<int64_t, uint64_t, double, const View*>;

void launch(const CallOptions& call, const Kernel& kernel, const std::vector<Argument>& given,
            const Shape& grid, const Shape& block, int64_t shared) {
  std::vector<KernelArgument> arguments;
  for (const Argument& argument : given) {
    std::visit(
        [&]<class T>(T value) {
          if constexpr (std::is_pointer_v<T>) {
            arguments.emplace_back(value->array);
          } else {
            arguments.emplace_back(value);
          }
        },
        argument);
  }
  kernel.launch(arguments, {grid, block, shared, call.stream, call.wait});
}

}  // namespace

void bind_kernel(nb::module_& module) {
  const nb::call_guard<ReleaseGil> release;
  nb::class_<Kernel>(module, "Kernel")
      .def_prop_ro("name", &Kernel::name)
      .def_prop_ro("source", &Kernel::source)
      .def_prop_ro("is_built_in", &Kernel::is_built_in)
      .def_prop_ro("parameters", &Kernel::parameters);
  module.def("compile", &compile, release);
  module.def("kernels", &kernels, release);
  module.def("launch", &launch, release);
}

}  // namespace nearmost::python
