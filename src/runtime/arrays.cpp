// A caller's array as rows: its last axis is the width, and the others count rows.
#include "runtime/arrays.hpp"

#include <utility>

#include "core/message.hpp"
#include "nearmost/error.hpp"

namespace nearmost {
namespace {

std::pair<intptr_t, intptr_t> span_of(const ArrayView& array) {
  auto low = reinterpret_cast<intptr_t>(array.data);
  intptr_t high = low + size_of(array.dtype);
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    const int64_t reach = (array.shape[axis] - 1) * array.strides[axis] * size_of(array.dtype);
    (reach < 0 ? low : high) += reach;
  }
  return {low, high};
}

}  // namespace

Input input_of(std::string_view name, const ArrayView& array) {
  if (reinterpret_cast<uintptr_t>(array.data) % size_of(array.dtype) != 0) {
    throw ValueError(
        message(name, " is not aligned to the size of ", name_of(array.dtype), "; copy it"));
  }
  Input input{name, {array.data, array.dtype, 1, 1}, array.memory};
  if (array.shape.empty()) return input;
  Matrix& matrix = input.matrix;
  matrix.width = array.shape.back();
  matrix.column_stride = array.strides.back();

  // An axis that carries on where the one inside it ends joins it.
  RowAxes axes;
  for (auto axis = array.shape.size() - 1; axis-- > 0;) {
    const int64_t length = array.shape[axis];
    const int last = axes.count - 1;
    matrix.count *= length;
    if (length <= 1) continue;
    if (last >= 0 && array.strides[axis] == axes.strides[last] * axes.lengths[last]) {
      axes.lengths[last] *= length;
    } else if (axes.count < RowAxes::kMost) {
      axes.lengths[axes.count] = length;
      axes.strides[axes.count++] = array.strides[axis];
    } else {
      throw ValueError(message(name, " has more than ", RowAxes::kMost + 1,
                               " axes and is not contiguous; copy it"));
    }
  }
  matrix.stride = axes.strides[0];
  if (axes.count > 1) input.axes = axes;
  return input;
}

Input rows_of(std::string_view name, const ArrayView& array) {
  if (array.shape.empty() || array.shape.size() > 2) {
    throw ValueError(message(name, " has shape ", describe(array.shape),
                             "; pass [rows, width], or [width] for one row"));
  }
  return input_of(name, array);
}

bool may_overlap(const ArrayView& a, const ArrayView& b) {
  if (a.memory != b.memory || a.size() == 0 || b.size() == 0) return false;
  return span_of(a).first < span_of(b).second && span_of(b).first < span_of(a).second;
}

int64_t bytes_of(const Shape& shape, DType dtype) {
  int64_t bytes = size_of(dtype);
  for (const int64_t length : shape) {
    if (__builtin_mul_overflow(bytes, length, &bytes)) {
      throw ValueError(
          message("a result of shape ", describe(shape), " is too large for any memory"));
    }
  }
  return bytes;
}

}  // namespace nearmost
