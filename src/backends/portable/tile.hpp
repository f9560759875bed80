// A thread's part of a tile, in registers. Both sides lie in memory a quad of every line at a time,
// so that a group reads them straight through its cache, with no barrier.
#pragma once

#include "backends/portable/rows.hpp"

namespace nearmost::portable {

/// A tile's group is a square with this many threads along each side. A thread takes every
/// kSideThreads-th line of each side.
inline constexpr int kSideThreads = 16;
inline constexpr int kTileThreads = kSideThreads * kSideThreads;

inline int thread_down() { return thread_in_group() / kSideThreads; }
inline int thread_across() { return thread_in_group() % kSideThreads; }

/// Sums of `rows` lines with `columns` lines. Both counts are known, so the rest take no room.
template <class Value>
struct Patch {
  int rows;
  int columns;
  Value sums[8][16] = {};

  template <class Visit>
  void for_each(Visit visit) {
#pragma unroll
    for (int i = 0; i < rows; ++i) {
#pragma unroll
      for (int j = 0; j < columns; ++j) visit(i, j, sums[i][j]);
    }
  }

  /// `a(i)` and `b(j)` give one quad of each line, and `step(a, b, sum)` the next sum.
  template <class A, class B, class Step>
  void add(A a, B b, Step step) {
    using Loaded = decltype(a(0));
    Loaded firsts[8] = {};
#pragma unroll
    for (int i = 0; i < rows; ++i) firsts[i] = a(i);
#pragma unroll
    for (int j = 0; j < columns; ++j) {
      const Loaded second = b(j);
#pragma unroll
      for (int i = 0; i < rows; ++i) {
        Value sum = sums[i][j];
#pragma unroll
        for (int c = 0; c < kQuad; ++c) sum = step(firsts[i].values[c], second.values[c], sum);
        sums[i][j] = sum;
      }
    }
  }
};

// ---- Codes: [tile][chunk][line], where a chunk is a quad of words ----

using Chunk = Quad<uint32_t>;
inline constexpr int kChunkBytes = 16;

inline int chunks_in(int64_t width) {
  return static_cast<int>(round_up(width, kColumnPadding) / kChunkBytes);
}

/// The first chunk of the line in that place. The next is kTileRows further.
inline Chunk* code_at(int8_t* codes, int64_t place, int64_t width) {
  const int64_t line = place & (kTileRows - 1);
  return reinterpret_cast<Chunk*>(codes) + ((place - line) * chunks_in(width) + line);
}

inline int add_chunk_products(const Chunk& a, const Chunk& b, int sum) {
#pragma unroll
  for (int c = 0; c < kQuad; ++c) sum = add_byte_products(a.values[c], b.values[c], sum);
  return sum;
}

// ---- Values: [quad][line] ----

struct Lines {
  void* quads = nullptr;
  int64_t count = 0;  ///< up to a tile of lines past these may be read, and hold anything

  template <class Value>
  Quad<Value>& at(int64_t quad, int64_t line) const {
    return static_cast<Quad<Value>*>(quads)[quad * count + line];
  }
};

/// How rows become Lines.
struct Placing {
  Matrix rows;
  DType held_as = DType::float32;  ///< or float64, or uint32 for four bytes of bits
  bool is_plain = true;            ///< else they are placed with what follows
  const double* weights = nullptr;
  int64_t weight_stride = 1;
  const double* centre = nullptr;
  double unit = 1;
  const Slot* slots = nullptr;  ///< if given, there is a line for each, and a wild one is zero
  /// Makes NaN, and so doubts, of values whose products a device could take for 0.
  bool doubts_tiny = false;

  int64_t quads() const { return divide_up(rows.width, held_as == DType::uint32 ? 16 : kQuad); }
};

template <class Value>
Value take_step(Step step, Value p, Value a, Value b, Value sum) {
  if constexpr (std::is_integral_v<Value>) {
    return sum + count_bits(a ^ b);
  } else {
    const Value difference = a - b;
    if (step == Step::absolute) return sum + std::fabs(difference);
    if (step == Step::largest) return larger(sum, std::fabs(difference));
    if (step == Step::unequal) return sum + (a != b ? 1 : 0);
    if (step == Step::power) return sum + std::pow(std::fabs(difference), p);
    const Value first = step == Step::product ? a : difference;
    const Value second = step == Step::product ? b : difference;
    if constexpr (sizeof(Value) == 8) return sum + first * second;
    return std::fma(first, second, sum);
  }
}

/// Adds the quads from `first` to `end` of the tile whose first lines are `top` and `left`.
template <class Value>
void add_quads(Patch<Value>& patch, Step step, Value p, const Lines& a, int64_t top, const Lines& b,
               int64_t left, int first, int end) {
  const Quad<Value>* down = &a.at<Value>(first, top + thread_down());
  const Quad<Value>* across = &b.at<Value>(first, left + thread_across());
  for (int quad = first; quad < end; ++quad, down += a.count, across += b.count) {
    patch.add([&](int i) { return down[i * kSideThreads]; },
              [&](int j) { return across[j * kSideThreads]; },
              [&](Value x, Value y, Value sum) { return take_step(step, p, x, y, sum); });
  }
}

}  // namespace nearmost::portable
