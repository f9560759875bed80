// A two-dimensional array as kernels see it.
#pragma once

#include "core/portable.hpp"
#include "nearmost/array.hpp"

namespace nearmost {

/// Strides count elements. A kernel needs a column stride of 1 and one of the stored types,
/// unless its primitive or one of the device's traits says otherwise.
struct Matrix {
  const void* data = nullptr;
  DType dtype = DType::float32;
  int64_t count = 0;
  int64_t width = 0;
  int64_t stride = 0;
  int64_t column_stride = 1;
  /// Whether it is left in the host's memory for want of room, to be brought a piece at a time. It
  /// may then have any type and strides, and no kernel reads it.
  bool is_afar = false;

  template <class T>
  NEARMOST_SHARED const T* row(int64_t number) const {
    return static_cast<const T*>(data) + number * stride;
  }

  /// For a result, with any strides.
  template <class T>
  NEARMOST_SHARED T& at(int64_t number, int64_t column) const {
    return const_cast<T*>(row<T>(number))[column * column_stride];
  }

  /// `rows` rows from `first` on, taking every `step`-th.
  Matrix slice(int64_t first, int64_t rows, int64_t step = 1) const {
    const char* start = static_cast<const char*>(data) + first * stride * size_of(dtype);
    return {start, dtype, rows, width, stride * step, column_stride, is_afar};
  }

  Matrix slice_columns(int64_t first, int64_t columns) const {
    return {static_cast<const char*>(data) + first * column_stride * size_of(dtype),
            dtype,
            count,
            columns,
            stride,
            column_stride,
            is_afar};
  }

  /// What a kernel may know of it.
  Matrix for_kernels() const {
    return {is_afar ? nullptr : data, dtype, count, width, stride, column_stride, is_afar};
  }

  bool has_plain_rows() const { return column_stride == 1 || width == 1; }
  bool is_dense() const { return has_plain_rows() && (stride == width || count <= 1); }
};

/// The leading axes of an array whose rows are not evenly spaced, innermost first. With none, the
/// matrix's own stride holds.
struct RowAxes {
  static constexpr int kMost = 8;

  int count = 0;
  int64_t lengths[kMost] = {};
  int64_t strides[kMost] = {};

  NEARMOST_SHARED int64_t offset_of(const Matrix& matrix, int64_t row) const {
    int64_t offset = count == 0 ? row * matrix.stride : 0;
    for (int axis = 0; axis < count; ++axis) {
      offset += row % lengths[axis] * strides[axis];
      row /= lengths[axis];
    }
    return offset;
  }
};

/// Some rows of a matrix: those listed, or else a run that starts at `first`.
struct Selection {
  int64_t first = 0;
  int64_t count = 0;
  const int64_t* listed = nullptr;

  NEARMOST_SHARED int64_t operator[](int64_t place) const {
    return listed != nullptr ? listed[first + place] : first + place;
  }

  /// All but the first so many.
  Selection after(int64_t taken) const { return {first + taken, count - taken, listed}; }
};

}  // namespace nearmost
