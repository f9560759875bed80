// Array views, element types and memories.
#include "nearmost/array.hpp"

#include <array>
#include <functional>
#include <numeric>
#include <utility>

#include "core/element.hpp"
#include "core/message.hpp"
#include "core/names.hpp"
#include "nearmost/error.hpp"

namespace nearmost {

std::string_view name_of(DType dtype) {
  static constexpr std::array kNames{"float32", "float16", "bfloat16", "float64", "int8",
                                     "uint8",   "bool",    "int16",    "uint16",  "int32",
                                     "uint32",  "int64",   "uint64"};
  return kNames.at(std::to_underlying(dtype));
}

std::string_view name_of(Memory::Kind kind) {
  static constexpr std::array kNames{"cpu", "cuda", "opencl", "webgpu"};
  return kNames.at(std::to_underlying(kind));
}

std::string name_of(Memory memory) {
  const std::string_view family = name_of(memory.kind);
  return memory == Memory::host() ? std::string(family) : message(family, ":", memory.index);
}

int64_t size_of(DType dtype) {
  return with_any_type(dtype, [](auto element) { return int64_t{sizeof element}; });
}

ArrayView::ArrayView(const void* data, DType dtype, Shape shape, Shape strides, Memory memory)
    : data(data),
      dtype(dtype),
      shape(std::move(shape)),
      strides(std::move(strides)),
      memory(memory) {
  const Shape& lengths = this->shape;
  Shape dense(lengths.size());
  int64_t elements = 1;
  for (auto axis = lengths.size(); axis-- > 0;) {
    dense[axis] = elements;
    if (lengths[axis] < 0 || __builtin_mul_overflow(elements, lengths[axis], &elements)) {
      throw ValueError(message("an array cannot have shape ", describe(lengths)));
    }
  }
  if (this->strides.empty()) this->strides = dense;
  if (this->strides.size() != lengths.size()) {
    throw ValueError(message("an array of shape ", describe(lengths), " cannot have strides ",
                             describe(this->strides), "; give one stride for each axis"));
  }
  if (data == nullptr && elements > 0) {
    throw ValueError(message("an array of shape ", describe(lengths), " has a null pointer"));
  }
}

int64_t ArrayView::size() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

void Array::require_on_host(DType wanted) const {
  if (wanted != dtype_) {
    throw TypeError(message("the array holds ", name_of(dtype_), ", not ", name_of(wanted)));
  }
  if (memory_ != Memory::host()) {
    throw ValueError("the array is on a GPU; copy it to the host from data() first");
  }
}

}  // namespace nearmost
