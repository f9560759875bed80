// A caller's array as rows: its last axis is the width, and the others count rows.
#pragma once

#include <string_view>

#include "core/matrix.hpp"

namespace nearmost {

struct Input {
  std::string_view name;  ///< by which errors call it
  Matrix matrix;
  Memory memory;
  RowAxes axes{};
  int64_t first_row = 0;  ///< the number by which errors call the first

  /// It has no `axes`.
  Input slice(int64_t first, int64_t rows) const {
    return {name, matrix.slice(first, rows), memory, {}, first_row + first};
  }

  int64_t bytes() const { return matrix.count * matrix.width * size_of(matrix.dtype); }
  bool has_plain_rows() const { return axes.count == 0 && matrix.has_plain_rows(); }
  bool is_dense() const { return axes.count == 0 && matrix.is_dense(); }
};

/// An array of one axis is one row, and one of none is one element.
Input input_of(std::string_view name, const ArrayView& array);

/// Throws unless it has one axis or two.
Input rows_of(std::string_view name, const ArrayView& array);

/// `count` places along the first axis.
inline ArrayView slice_of(ArrayView array, int64_t first, int64_t count) {
  array.data =
      static_cast<const char*>(array.data) + first * array.strides[0] * size_of(array.dtype);
  array.shape[0] = count;
  return array;
}

/// Whether the ranges of addresses that two arrays span meet.
bool may_overlap(const ArrayView& a, const ArrayView& b);

/// Throws if it is beyond 64 bits.
int64_t bytes_of(const Shape& shape, DType dtype);

}  // namespace nearmost
