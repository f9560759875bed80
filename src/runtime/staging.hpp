// Brings a caller's arrays to a call's device, and its results back.
#pragma once

#include <string_view>

#include "core/matrix.hpp"
#include "runtime/call.hpp"

namespace nearmost {

/// A caller's matrix, under the name by which errors call it.
struct Input {
  std::string_view name;
  Matrix matrix;
  Memory memory;

  int64_t bytes() const { return matrix.count * matrix.width * size_of(matrix.dtype); }
};

/// A matrix that kernels can read.
struct Resident {
  Matrix matrix;
  Buffer owner;  ///< null if it is the caller's
};

/// The caller's own memory if kernels can read it there as `dtype`, else a copy.
Resident borrow(Call& call, const Input& input, DType dtype, Use use);

/// Always a dense copy.
Resident copy_of(Call& call, const Input& input, DType dtype, Use use);

[[noreturn]] void refuse_non_finite(std::string_view name, uint64_t row);

/// A result array, and the place on the call's device where kernels write it.
class Output {
 public:
  /// It is made by the caller's allocator, or else in `memory`.
  Output(Call& call, const Shape& shape, DType dtype, Memory memory);

  void* data() const { return staged_ ? staged_.get() : array_.data(); }

  Array deliver();

 private:
  Call& call_;
  int64_t bytes_;
  Array array_;
  Buffer staged_;
};

}  // namespace nearmost
