// Brings a caller's arrays to a call's device.
#pragma once

#include <string_view>

#include "runtime/arrays.hpp"
#include "runtime/call.hpp"

namespace nearmost {

/// A matrix that kernels can read.
struct Resident {
  Matrix matrix;
  Buffer owner;  ///< null if it is the caller's
};

/// The caller's own memory if kernels can read it there as `dtype`, else a copy.
Resident borrow(Call& call, const Input& input, DType dtype, Use use);

/// Always a dense copy.
Resident copy_of(Call& call, const Input& input, DType dtype, Use use);

/// Some rows of a matrix that is on the call's device, as scratch.
Resident gather(Call& call, const Matrix& rows, const Selection& selection);
Resident gather(Call& call, const Matrix& rows, const std::vector<int64_t>& numbers);

[[noreturn]] void refuse_non_finite(std::string_view which_row);
[[noreturn]] void refuse_non_finite(std::string_view name, uint64_t row);

/// Copies in pieces, with a checkpoint after each. `mover` must reach both memories.
void move_bytes(Call& call, Queue& mover, void* to, const void* from, int64_t bytes);

}  // namespace nearmost
