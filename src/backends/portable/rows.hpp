// Reading rows of any stored type, four columns (a quad) at a time, and placing them in a frame.
#pragma once

#include "backends/portable/crew.hpp"
#include "backends/portable/queue.hpp"
#include "core/element.hpp"

namespace nearmost::portable {

inline constexpr int kQuad = 4;

template <class T>
struct alignas(sizeof(T) < 4 ? kQuad * sizeof(T) : 16) Quad {
  T values[kQuad];
};

template <class T>
bool has_whole_quads(const T* row, int64_t width) {
  return (width & (kQuad - 1)) == 0 && reinterpret_cast<uintptr_t>(row) % alignof(Quad<T>) == 0;
}

/// The same of every row, for the host.
inline bool rows_have_whole_quads(const Matrix& rows) {
  const auto alignment = smaller<int64_t>(kQuad * size_of(rows.dtype), 16);
  return rows.width % kQuad == 0 && rows.stride % kQuad == 0 &&
         reinterpret_cast<uintptr_t>(rows.data) % alignment == 0;
}

/// For arrays that are padded to kColumnPadding.
template <class T>
Quad<T> load_padded(const T* row, int64_t column) {
  return *reinterpret_cast<const Quad<T>*>(row + column);
}

/// Columns past the width read as zero.
template <class T>
Quad<T> load_quad(const T* row, int64_t column, int64_t width, bool whole_quads) {
  Quad<T> quad{};
  if (whole_quads) {
    if (column < width) quad = load_padded(row, column);
    return quad;
  }
#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    if (column + i < width) quad.values[i] = row[column + i];
  }
  return quad;
}

/// Columns past the width are left out.
template <class T>
void store_quad(T* row, int64_t column, int64_t width, bool whole_quads, const Quad<T>& quad) {
  if (whole_quads) {
    if (column < width) *reinterpret_cast<Quad<T>*>(row + column) = quad;
    return;
  }
#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    if (column + i < width) row[column + i] = quad.values[i];
  }
}

/// Calls `visit(column, quad)` for this member's quads, in order, up to the padded width.
template <class T, class Visit>
void for_each_quad(const T* row, int64_t width, const Crew& crew, Visit visit) {
  const bool whole_quads = has_whole_quads(row, width);
  const int64_t end = round_up(width, kColumnPadding);
  for (int64_t column = crew.member() * kQuad; column < end; column += crew.size() * kQuad)
    visit(column, load_quad(row, column, width, whole_quads));
}

/// (weight * row - centre) * unit. The centre is padded, or null.
template <class Value, class T>
Quad<Value> place(const Quad<T>& quad, double weight, const double* centre, int64_t column,
                  double unit) {
  const Quad<double> origin = centre != nullptr ? load_padded(centre, column) : Quad<double>{};
  Quad<Value> placed;
#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    const double value = value_of(quad.values[i]);
    placed.values[i] = static_cast<Value>((value * weight - origin.values[i]) * unit);
  }
  return placed;
}

template <class T>
void append(const Lists<T>& lists, int64_t query, const T& item) {
  const uint32_t place = add_to(lists.counts[query], 1);
  if (place < lists.capacity) lists.of(query)[place] = item;
}

/// A thread takes a row alone, unless it is so wide that a whole group should.
inline int crew_for(int64_t width, Metric metric = Metric::euclidean) {
  constexpr int64_t kWidestAlone = 4096;
  constexpr int64_t kWidestAloneInPowers = 256;
  return width <= (metric == Metric::minkowski ? kWidestAloneInPowers : kWidestAlone)
             ? 1
             : kMostThreads;
}

}  // namespace nearmost::portable
