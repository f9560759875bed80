// Reading rows of any stored type, eight lanes to a row, and placing them in a frame.
#pragma once

#include "backends/bounds.hpp"
#include "backends/cuda/crew.cuh"
#include "backends/cuda/ptx.cuh"
#include "backends/cuda/queue.cuh"
#include "core/element.hpp"

namespace nearmost::cuda {

/// A *team* of lanes shares a row, four columns (a quad) to a lane. Eight lanes read whole cache
/// lines of float32, and leave a warp four rows to have in flight.
inline constexpr int kTeamLanes = 8;
inline constexpr int kQuad = 4;
static_assert(kTeamLanes * kQuad == kColumnPadding);

template <class T>
struct alignas(sizeof(T) < 4 ? kQuad * sizeof(T) : 16) Quad {
  T values[kQuad];
};

__device__ inline int team_lane() { return threadIdx.x % kTeamLanes; }
__device__ inline int team_in_block() { return threadIdx.x / kTeamLanes; }
__device__ inline unsigned team_mask() {
  return 0xFFU << (threadIdx.x % kWarp / kTeamLanes * kTeamLanes);
}

/// Every lane gets the same bits.
template <class T, class Combine>
__device__ T team_reduce(T value, Combine combine) {
  return Crew(kTeamLanes).reduce(value, combine);
}

template <class T>
__device__ T team_sum(T value) {
  return team_reduce(value, [](T a, T b) { return a + b; });
}

template <class T>
__device__ bool has_whole_quads(const T* row, int64_t width) {
  return width % kQuad == 0 && reinterpret_cast<uintptr_t>(row) % alignof(Quad<T>) == 0;
}

/// Columns past the width read as zero.
template <class T>
__device__ Quad<T> load_quad(const T* row, int64_t column, int64_t width, bool whole_quads) {
  Quad<T> quad{};
  if (whole_quads) {
    if (column < width) quad = *reinterpret_cast<const Quad<T>*>(row + column);
    return quad;
  }
#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    if (column + i < width) quad.values[i] = row[column + i];
  }
  return quad;
}

/// Loads quads that are `stride` columns apart. One branch is around them all, so that the loads
/// are issued together.
template <class T, int Count>
__device__ __forceinline__ void load_quads(const T* row, int64_t first, int stride, int64_t width,
                                           bool whole_quads, Quad<T> (&quads)[Count]) {
  const auto load_all = [&](bool whole) {
#pragma unroll
    for (int i = 0; i < Count; ++i) quads[i] = load_quad(row, first + i * stride, width, whole);
  };
  whole_quads ? load_all(true) : load_all(false);
}

/// The same from a matrix with any strides. Quad i is of `row_of(i)`, from `column_of(i)` on.
template <class T, int Count, class RowOf, class ColumnOf>
__device__ __forceinline__ void load_strided_quads(const Matrix& rows, RowOf row_of,
                                                   ColumnOf column_of, Quad<T> (&quads)[Count]) {
  if (rows.column_stride == 1 && rows.stride % kQuad == 0 &&
      has_whole_quads(rows.row<T>(0), rows.width)) {
#pragma unroll
    for (int i = 0; i < Count; ++i)
      quads[i] = load_quad(rows.row<T>(row_of(i)), column_of(i), rows.width, true);
    return;
  }
#pragma unroll
  for (int i = 0; i < Count * kQuad; ++i) {
    const int64_t column = column_of(i / kQuad) + i % kQuad;
    quads[i / kQuad].values[i % kQuad] =
        column < rows.width ? rows.row<T>(row_of(i / kQuad))[column * rows.column_stride] : T{};
  }
}

template <class Value, class T>
__device__ Quad<Value> values_of(const Quad<T>& quad) {
  Quad<Value> values;
#pragma unroll
  for (int i = 0; i < kQuad; ++i) values.values[i] = value_of(quad.values[i]);
  return values;
}

/// Columns past the width are left out.
template <class T>
__device__ void store_quad(T* row, int64_t column, int64_t width, const Quad<T>& quad) {
  if (has_whole_quads(row, width)) {
    if (column < width) *reinterpret_cast<Quad<T>*>(row + column) = quad;
    return;
  }
#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    if (column + i < width) row[column + i] = quad.values[i];
  }
}

/// For arrays that are padded to kColumnPadding.
template <class T>
__device__ Quad<T> load_padded(const T* row, int64_t column) {
  return *reinterpret_cast<const Quad<T>*>(row + column);
}

/// Starts a row on its way to the cache. With few rows in flight, reading one takes a trip to
/// memory for every few lines, and this makes them one.
template <class T>
__device__ void team_prefetch(const T* row, int64_t width) {
  constexpr int kLine = 128 / sizeof(T);
  constexpr int64_t kMostColumns = 64 * kLine;
  for (int column = team_lane() * kLine; column < min(width, kMostColumns);
       column += kTeamLanes * kLine) {
    ptx::prefetch(row + column);
  }
}

/// Calls `visit(column, quad)` for this lane's quads, in order, up to the padded width.
template <class T, class Visit>
__device__ void for_each_quad(const T* row, int64_t width, Visit visit) {
  constexpr int kInFlight = sizeof(T) == 8 ? 2 : 4;
  const bool whole_quads = has_whole_quads(row, width);
  for (int64_t start = 0; start < width; start += kInFlight * kColumnPadding) {
    const int64_t first = start + team_lane() * kQuad;
    Quad<T> quads[kInFlight];
    load_quads(row, first, kColumnPadding, width, whole_quads, quads);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (start + i * kColumnPadding < width) visit(first + i * kColumnPadding, quads[i]);
    }
  }
}

/// (weight * row - centre) * unit. The centre is padded, or null.
template <class Value, class T>
__device__ Quad<Value> place(const Quad<T>& quad, double weight, const double* centre,
                             int64_t column, double unit) {
  const Quad<double> origin = centre != nullptr ? load_padded(centre, column) : Quad<double>{};
  Quad<Value> placed;
#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    const double value = value_of(quad.values[i]);
    placed.values[i] = static_cast<Value>(fma(value, weight, -origin.values[i]) * unit);
  }
  return placed;
}

}  // namespace nearmost::cuda
