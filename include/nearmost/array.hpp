// Views of the caller's arrays, and the arrays that calls return.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace nearmost {

/// The first six are read as they are. bool becomes uint8, 16-bit integers float32, and wider
/// integers float64.
enum class DType : std::uint8_t {
  float32,
  float16,
  bfloat16,
  float64,
  int8,
  uint8,
  boolean,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
};

std::string_view name_of(DType dtype);
std::int64_t size_of(DType dtype);

template <class T>
  requires std::is_arithmetic_v<T> && (sizeof(T) <= 8)
constexpr DType dtype_of() {
  constexpr bool is_signed = std::is_signed_v<T>;
  if (std::is_same_v<T, bool>) return DType::boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::float32 : DType::float64;
  if (sizeof(T) == 1) return is_signed ? DType::int8 : DType::uint8;
  if (sizeof(T) == 2) return is_signed ? DType::int16 : DType::uint16;
  if (sizeof(T) == 4) return is_signed ? DType::int32 : DType::uint32;
  return is_signed ? DType::int64 : DType::uint64;
}

/// Where an array's bytes are. On OpenCL and WebGPU only nearmost's own arrays can be, and their
/// addresses mean something to nearmost alone.
struct Memory {
  enum class Kind : std::uint8_t { host, cuda, opencl, webgpu };

  Kind kind = Kind::host;
  int index = 0;

  static Memory host() { return {}; }
  static Memory cuda(int index = 0) { return {Kind::cuda, index}; }
  bool operator==(const Memory&) const = default;
};

/// That of its device: "cpu", "cuda:0".
std::string name_of(Memory memory);

using Shape = std::vector<std::int64_t>;

/// A borrowed, read-only array. Strides count elements and may be zero or negative.
struct ArrayView {
  const void* data = nullptr;
  DType dtype = DType::float32;
  Shape shape;
  Shape strides;
  Memory memory;

  /// With no strides, the array is dense and row-major.
  ArrayView(const void* data, DType dtype, Shape shape, Shape strides = {}, Memory memory = {});

  template <class T>
    requires std::is_arithmetic_v<T>
  ArrayView(const T* data, Shape shape, Memory memory = {})
      : ArrayView(data, dtype_of<T>(), std::move(shape), {}, memory) {}

  std::int64_t size() const;
};

/// A borrowed array that a call may write.
struct OutputView : ArrayView {
  OutputView(void* data, DType dtype, Shape shape, Shape strides = {}, Memory memory = {})
      : ArrayView(data, dtype, std::move(shape), std::move(strides), memory) {}

  template <class T>
    requires std::is_floating_point_v<T> && (!std::is_const_v<T>)
  OutputView(T* data, Shape shape, Memory memory = {})
      : ArrayView(data, std::move(shape), memory) {}
};

/// A dense, row-major array that keeps its memory alive. Copies share that memory.
class Array {
 public:
  Array() = default;
  Array(std::shared_ptr<void> data, DType dtype, Shape shape, Memory memory = {})
      : data_(std::move(data)), dtype_(dtype), shape_(std::move(shape)), memory_(memory) {}

  void* data() const { return data_.get(); }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  Memory memory() const { return memory_; }
  ArrayView view() const { return {data(), dtype_, shape_, {}, memory_}; }

  /// The elements of a host array. Throws if they are of another type or on a GPU.
  template <class T>
  std::span<T> values() const {
    require_on_host(dtype_of<T>());
    return {static_cast<T*>(data()), static_cast<std::size_t>(view().size())};
  }

 private:
  void require_on_host(DType wanted) const;

  std::shared_ptr<void> data_;
  DType dtype_ = DType::float32;
  Shape shape_{0};
  Memory memory_;
};

}  // namespace nearmost
