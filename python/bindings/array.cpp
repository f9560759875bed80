// Views of Python's arrays. They never copy.
#include <array>
#include <new>
#include <string>
#include <utility>

#include "bindings.hpp"

namespace nearmost::python {
namespace {

using Code = nb::dlpack::dtype_code;

/// In the order of DType.
constexpr std::array kCodes{Code::Float, Code::Float, Code::Bfloat, Code::Float, Code::Int,
                            Code::UInt,  Code::Bool,  Code::Int,    Code::UInt,  Code::Int,
                            Code::UInt,  Code::Int,   Code::UInt};

template <class Matches>
std::optional<DType> find_dtype(Matches matches) {
  for (std::size_t i = 0; i < kCodes.size(); ++i) {
    if (matches(static_cast<DType>(i))) return static_cast<DType>(i);
  }
  return std::nullopt;
}

DType dtype_from(nb::dlpack::dtype type, const std::string& name) {
  if (const auto found = find_dtype([&](DType dtype) { return dlpack_type_of(dtype) == type; }))
    return *found;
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

DType dtype_named(std::string_view name) {
  if (const auto found = find_dtype([&](DType dtype) { return name_of(dtype) == name; }))
    return *found;
  throw TypeError("dtype is " + std::string(name) +
                  "; pass a type of real numbers, such as float32");
}

nb::dlpack::dtype dlpack_type_of(DType dtype) {
  return {static_cast<uint8_t>(kCodes.at(std::to_underlying(dtype))),
          static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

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
