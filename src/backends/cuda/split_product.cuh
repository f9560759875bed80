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
};

/// Ends a warp's sums of `Squares` squares side by side. Each step is done for all of them with no
/// branch between, since few warps are there to hide its latency.
template <int Squares>
class SplitEnder {
 public:
  /// `terms` are those of the item's two tiles, and the squares start at this line and column.
  __device__ SplitEnder(const SplitProduct& product, const SplitItem& item,
                        const SplitTerms (&terms)[2], int line, int column)
      : product_(product),
        item_(item),
        down_(terms[0]),
        across_(terms[1]),
        row_(row_in_line(line + threadIdx.x % kWarp / 4)),
        column_(column + threadIdx.x % 4 * kQuad) {}

  /// `store(corner, rows, columns)` may write the tile's entries, which are whole quads, by way of
  /// `for_each_quad`. It says whether it did.
  template <class Store>
  __device__ __forceinline__ void end(const float* sums, Store store) {
#pragma unroll
    for (int at = 0; at < kQuads; ++at) {
      const float* own = sums + at / 2 * kSquareSums + at % 2 * 2;
      quads_[at] = {{own[0], own[1], own[4], own[5]}};
    }
    if (product_.checks_loss) doubt_losses();
    update(down_.unscale, across_.unscale,
           [](float sum, float down, float across) { return sum * (down * across); });
    if (product_.part_sums != nullptr) return keep();
    product_.ending.kind == Ending::Kind::root ? finish<Ending::Kind::root>()
                                               : finish<Ending::Kind::linear>();
    write(store);
  }

  /// Calls `visit(row, column, quad)`.
  template <class Visit>
  __device__ __forceinline__ void for_each_quad(Visit visit) const {
#pragma unroll
    for (int at = 0; at < kQuads; ++at) visit(row_of(at), column_of(at), quads_[at]);
  }

 private:
  static constexpr int kQuads = 2 * Squares;

  __device__ int row_of(int at) const { return row_ + at % 2 * 2; }
  __device__ int column_of(int at) const { return column_ + at / 2 * kSquareSide; }

  /// Each value becomes `change(value, its row's term, its column's)`.
  template <class Term, class Change>
  __device__ __forceinline__ void update(const Term* down, const Term* across, Change change) {
#pragma unroll
    for (int at = 0; at < kQuads; ++at) {
      const Quad<Term> terms = load_padded(across, column_of(at));
#pragma unroll
      for (int i = 0; i < kQuad; ++i)
        quads_[at].values[i] = change(quads_[at].values[i], down[row_of(at)], terms.values[i]);
    }
  }

  /// A sum is a doubt if what the split lost could matter beside it. Each part answers for its
  /// share of that loss.
  __device__ __forceinline__ void doubt_losses() {
    constexpr float kAllowedShare = 0x1p-18F;
    const float least = kRoundedLoss / kAllowedShare / static_cast<float>(product_.parts);
    update(down_.rounded, across_.rounded, [&](float sum, uint32_t down, uint32_t across) {
      return static_cast<float>(down + across) * least > fabsf(sum) ? NAN : sum;
    });
  }

  __device__ __forceinline__ void keep() const {
    double* kept = product_.sums_of(item_.tile_row, item_.tile_column, item_.part);
#pragma unroll
    for (int at = 0; at < kQuads * kQuad; ++at) {
      double* place = kept + row_of(at / kQuad) * kTileRows + column_of(at / kQuad) + at % kQuad;
      const double sum = quads_[at / kQuad].values[at % kQuad];
      // No other thread adds to it, but this addition does not wait for memory.
      product_.is_first_span ? void(*place = sum) : void(atomicAdd(place, sum));
    }
  }

  template <Ending::Kind Form>
  __device__ __forceinline__ void finish() {
    const Ender<Form, float> ender(product_.ending);
    update(down_.total, across_.total,
           [&](float sum, float down, float across) { return ender(sum, down + across); });
  }

  template <class Store>
  __device__ __forceinline__ void write(Store store) const {
    const Pairs& pairs = product_.pairs;
    const int64_t top = int64_t{item_.tile_row} * kTileRows;
    const int64_t left = int64_t{item_.tile_column} * kTileRows;
    const auto rows = static_cast<int>(min(int64_t{kTileRows}, pairs.a.rows.count - top));
    const auto columns = static_cast<int>(min(int64_t{kTileRows}, pairs.b.rows.count - left));
    float* const corner = static_cast<float*>(pairs.entries) + top * pairs.stride + left;
    const auto line_of = [&](int at) { return corner + row_of(at) * pairs.stride; };
    const auto is_inside = [&](int at, int i) {
      return row_of(at) < rows && column_of(at) + i < columns;
    };
    if (pairs.stride % kQuad == 0 && has_whole_quads(corner, columns)) {
      if (!store(corner, rows, columns)) {
        for_each_quad([&](int row, int column, const Quad<float>& quad) {
          if (row < rows && column < columns)
            *reinterpret_cast<Quad<float>*>(corner + row * pairs.stride + column) = quad;
        });
      }
    } else {
#pragma unroll
      for (int at = 0; at < kQuads * kQuad; ++at) {
        if (is_inside(at / kQuad, at % kQuad))
          line_of(at / kQuad)[column_of(at / kQuad) + at % kQuad] =
              quads_[at / kQuad].values[at % kQuad];
      }
    }

    bool has_doubt = false;
#pragma unroll
    for (int at = 0; at < kQuads * kQuad; ++at)
      has_doubt |= isnan(quads_[at / kQuad].values[at % kQuad]);
    if (!has_doubt || pairs.doubts == nullptr) return;
    uint32_t doubts = 0;
#pragma unroll
    for (int at = 0; at < kQuads * kQuad; ++at)
      doubts += isnan(quads_[at / kQuad].values[at % kQuad]) && is_inside(at / kQuad, at % kQuad);
    atomicAdd(&pairs.doubts_in(item_.tile_row, item_.tile_column), doubts);
  }

  const SplitProduct& product_;
  const SplitItem& item_;
  const SplitTerms& down_;
  const SplitTerms& across_;
  int row_;
  int column_;
  Quad<float> quads_[kQuads];
};

}  // namespace nearmost::cuda
