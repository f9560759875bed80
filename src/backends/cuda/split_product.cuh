// What the two kernels that multiply split rows share: their items, their sums, and how those end.
// product.cuh says what a fragment is.
#pragma once

#include "backends/cuda/split.cuh"

namespace nearmost::cuda {

/// The sums that a lane has of 16 rows by 16 columns, which are two fragments.
inline constexpr int kSquareSums = 8;
inline constexpr int kSquareSide = 16;

/// Tensor cores truncate as they add. So a stage's small products go in first, and its sums then
/// move to `totals` with proper rounding, leaving only that rounding's error behind.
template <int Count>
__device__ __forceinline__ void fold(float (&sums)[Count], float (&totals)[Count]) {
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    const float next = totals[i] + sums[i];
    sums[i] -= next - totals[i];
    totals[i] = next;
  }
}

/// A run of the stages of one tile of the result.
struct SplitItem {
  int tile_row;
  int tile_column;
  int part;
  int first_stage;
  int end_stage;
};

/// Where there are too few tiles to fill the chip, a tile's columns are cut into *parts*. Each adds
/// to a tile of sums of its own, as do later spans of columns, and a last launch adds those up.
struct SplitProduct {
  static constexpr int kTileSums = kTileRows * kTileRows;

  Pairs pairs;
  Ending ending;
  Splitting splitting;
  /// The other products' errors are judged against the rows' norms, beside which the loss is
  /// nothing.
  bool checks_loss;
  SplitRows a{};
  SplitRows b{};
  int parts = 1;
  double* part_sums = nullptr;  ///< null if one item takes all the columns
  bool is_first_span = true;

  NEARMOST_SHARED unsigned items() const {
    return pairs.tile_rows() * pairs.tile_columns() * parts;
  }

  /// Items go down bands of tile rows, so that those that run together share rows and columns.
  __device__ SplitItem item(unsigned number) const {
    constexpr unsigned kBand = 12;
    const unsigned columns = pairs.tile_columns();
    const unsigned tile = number / parts;
    const int part = number % parts;
    const unsigned top = tile / (kBand * columns) * kBand;
    const unsigned height = min(kBand, static_cast<unsigned>(pairs.tile_rows()) - top);
    const unsigned within = tile - top * columns;
    return {static_cast<int>(top + within % height), static_cast<int>(within / height), part,
            a.stages * part / parts, a.stages * (part + 1) / parts};
  }

  __device__ double* sums_of(int64_t tile_row, int64_t tile_column, int part) const {
    return part_sums + ((tile_row * pairs.tile_columns() + tile_column) * parts + part) * kTileSums;
  }

  /// Ends a warp's sums of `Squares` squares side by side, from this line and column of the tile.
  template <int Squares>
  __device__ __forceinline__ void end(const SplitItem& item, int line, int column,
                                      const float* sums) const {
    const int lane = threadIdx.x % kWarp;
    const int row = row_in_line(line + lane / 4);
    column += lane % 4 * kQuad;
    if (part_sums != nullptr) return keep<Squares>(item, row, column, sums);
    if (ending.kind == Ending::Kind::root)
      return write<Ending::Kind::root, Squares>(item, row, column, sums);
    write<Ending::Kind::linear, Squares>(item, row, column, sums);
  }

 private:
  /// A lane's second row is this many below its first.
  static constexpr int kSecondRow = 2;

  /// Calls `visit(half, column, quad)` with the scaling undone. A plain product is a doubt if what
  /// the split lost could matter beside it; each part answers for its share of that loss.
  template <int Squares, class Visit>
  __device__ __forceinline__ void for_each_quad(const SplitItem& item, int row, int first_column,
                                                const float* sums, Visit visit) const {
    constexpr float kAllowedShare = 0x1p-18F;
    const SplitTerms& down = a.terms[item.tile_row];
    const SplitTerms& across = b.terms[item.tile_column];
    const float least = kRoundedLoss / kAllowedShare / static_cast<float>(parts);
    const float unscale[2] = {__ldg(down.unscale + row), __ldg(down.unscale + row + kSecondRow)};
    const uint32_t rounded[2] = {__ldg(down.rounded + row), __ldg(down.rounded + row + kSecondRow)};
#pragma unroll
    for (int square = 0; square < Squares; ++square) {
      const int column = first_column + square * kSquareSide;
      const Quad<float> unscales = load_constant(across.unscale + column);
      const Quad<uint32_t> roundeds =
          checks_loss ? load_constant(across.rounded + column) : Quad<uint32_t>{};
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const float* own = sums + square * kSquareSums + 2 * half;
        Quad<float> quad{{own[0], own[1], own[4], own[5]}};
        if (checks_loss) {
#pragma unroll
          for (int i = 0; i < kQuad; ++i) {
            if (static_cast<float>(rounded[half] + roundeds.values[i]) * least >
                fabsf(quad.values[i]))
              quad.values[i] = NAN;
          }
        }
#pragma unroll
        for (int i = 0; i < kQuad; ++i) quad.values[i] *= unscale[half] * unscales.values[i];
        visit(half, column, quad);
      }
    }
  }

  template <class T>
  __device__ static Quad<T> load_constant(const T* values) {
    return from_bits<Quad<T>>(__ldg(reinterpret_cast<const uint4*>(values)));
  }

  template <int Squares>
  __device__ __forceinline__ void keep(const SplitItem& item, int row, int first_column,
                                       const float* sums) const {
    double* kept = sums_of(item.tile_row, item.tile_column, item.part) + row * kTileRows;
    for_each_quad<Squares>(item, row, first_column, sums, [&](int half, int column, auto quad) {
      auto& place = *reinterpret_cast<Quad<double>*>(kept + half * kSecondRow * kTileRows + column);
      Quad<double> total = is_first_span ? Quad<double>{} : place;
#pragma unroll
      for (int i = 0; i < kQuad; ++i) total.values[i] += quad.values[i];
      place = total;
    });
  }

  template <Ending::Kind Form, int Squares>
  __device__ __forceinline__ void write(const SplitItem& item, int row, int first_column,
                                        const float* sums) const {
    const Ender<Form, float> ender(ending);
    const int64_t top = int64_t{item.tile_row} * kTileRows + row;
    const int64_t left = int64_t{item.tile_column} * kTileRows;
    const auto columns = static_cast<int>(min(int64_t{kTileRows}, pairs.b.rows.count - left));
    float* const corner = static_cast<float*>(pairs.entries) + top * pairs.stride + left;
    const float* const down = a.terms[item.tile_row].total + row;
    const float totals[2] = {__ldg(down), __ldg(down + kSecondRow)};
    uint32_t doubts = 0;
    for_each_quad<Squares>(item, row, first_column, sums, [&](int half, int column, auto quad) {
      const Quad<float> across = load_constant(b.terms[item.tile_column].total + column);
      float any = 0;
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        quad.values[i] = ender(quad.values[i], totals[half] + across.values[i]);
        any += fabsf(quad.values[i]);
      }
      if (top + half * kSecondRow >= pairs.a.rows.count) return;
      store_quad(corner + half * kSecondRow * pairs.stride, column, columns, quad);
      if (!isnan(any)) return;
#pragma unroll
      for (int i = 0; i < kQuad; ++i) doubts += isnan(quad.values[i]) && column + i < columns;
    });
    if (doubts != 0 && pairs.doubts != nullptr)
      atomicAdd(&pairs.doubts_in(item.tile_row, item.tile_column), doubts);
  }
};

}  // namespace nearmost::cuda
