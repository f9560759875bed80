// Brings a caller's arrays to a call's device.
#pragma once

#include <string_view>

#include "runtime/arrays.hpp"
#include "runtime/call.hpp"

namespace nearmost {

/// A matrix that kernels can read, unless it is afar.
struct Resident {
  Matrix matrix;
  Buffer owner;  ///< null if it is the caller's
};

/// Rows that are on the call's device, or afar.
inline Input input_of(const Call& call, std::string_view name, const Matrix& rows,
                      int64_t first_row = 0) {
  return {name, rows, rows.is_afar ? Memory::host() : call.backend().memory(), {}, first_row};
}

/// Whether kernels can read it where it is, as `dtype`.
bool is_readable(const Call& call, const Input& input, DType dtype);

/// The caller's own memory if kernels can read it there as `dtype`, else a copy.
Resident borrow(Call& call, const Input& input, DType dtype, Use use);

/// Always a dense copy.
Resident copy_of(Call& call, const Input& input, DType dtype, Use use);

/// The same, to memory of the call's device that is already there.
void copy_into(Call& call, const Input& input, DType dtype, void* to);

/// All of an array's elements, on the host. Throws unless they are integers.
std::vector<int64_t> integers_of(Call& call, std::string_view name, const ArrayView& array);

/// Some rows of a matrix that is on the call's device or afar, on that device.
Resident gather(Call& call, const Matrix& rows, const Selection& selection, Use use = Use::scratch);
Resident gather(Call& call, const Matrix& rows, const std::vector<int64_t>& numbers,
                Use use = Use::scratch);

[[noreturn]] void refuse_non_finite(std::string_view which_row);
[[noreturn]] void refuse_non_finite(std::string_view name, uint64_t row);

/// Copies in pieces, with a checkpoint after each. `mover` must reach both memories.
void move_bytes(Call& call, Queue& mover, void* to, const void* from, int64_t bytes,
                decltype(&Queue::copy) move = &Queue::copy);

/// If not, bytes pass through the host.
inline bool can_copy_between(Memory a, Memory b) {
  return a == b || a == Memory::host() || b == Memory::host() ||
         (a.kind == Memory::Kind::cuda && b.kind == a.kind);
}

}  // namespace nearmost
