// Views of Python's arrays. They never copy.
#include <array>
#include <new>
#include <string>
#include <utility>

#include "bindings.hpp"

namespace nearmost::python {
namespace {

template <class... T>
std::optional<DType> match(nb::dlpack::dtype type) {
  std::optional<DType> found;
  ((found = type == nb::dtype<T>() ? dtype_of<T>() : found), ...);
  return found;
}

DType dtype_from(nb::dlpack::dtype type, const std::string& name) {
  using Code = nb::dlpack::dtype_code;
  if (type == nb::dlpack::dtype{static_cast<uint8_t>(Code::Float), 16, 1}) return DType::float16;
  if (type == nb::dlpack::dtype{static_cast<uint8_t>(Code::Bfloat), 16, 1}) return DType::bfloat16;
  const auto found = match<float, double, bool, int8_t, uint8_t, int16_t, uint16_t, int32_t,
                           uint32_t, int64_t, uint64_t>(type);
  if (found) return *found;
  const bool is_complex = type.code == static_cast<uint8_t>(Code::Complex);
  throw TypeError(name + " holds " + std::to_string(type.bits) +
                  (is_complex ? "-bit complex numbers" : "-bit values of an unknown type") +
                  "; convert it to float32");
}

Memory memory_of(const nb::ndarray<nb::ro>& array) {
  const int type = array.device_type();
  const bool is_cuda = type == nb::device::cuda::value || type == nb::device::cuda_managed::value;
  return is_cuda ? Memory::cuda(array.device_id()) : Memory::host();
}

}  // namespace

void bind_array(nb::module_& module) {
  nb::class_<View>(module, "View")
      .def(
          "__init__",
          [](View* self, const nb::ndarray<nb::ro>& array, const std::string& name, bool bfloat16) {
            const std::size_t axes = array.ndim();
            ArrayView view(array.data(),
                           bfloat16 ? DType::bfloat16 : dtype_from(array.dtype(), name),
                           Shape(array.shape_ptr(), array.shape_ptr() + axes),
                           Shape(array.stride_ptr(), array.stride_ptr() + axes), memory_of(array));
            new (self) View{array, std::move(view)};
          },
          nb::arg("array").noconvert(), nb::arg("name"), nb::arg("bfloat16") = false);
}

}  // namespace nearmost::python
