// A block of a distance matrix, as the tile kernels see it.
#pragma once

#include <cmath>

#include "backends/encoding.hpp"
#include "backends/ending.hpp"
#include "backends/inspection.hpp"
#include "core/distance.hpp"
#include "core/matrix.hpp"

namespace nearmost {

/// What a tile accumulates over the columns of a pair.
enum class Step : uint8_t {
  product,   ///< a b
  squares,   ///< (a - b)^2
  absolute,  ///< |a - b|
  largest,   ///< the greatest |a - b|
  unequal,   ///< 1 where a and b differ
  power,     ///< |a - b|^p
  bits,      ///< the bits that differ
};

template <Step Kind>
using StepConstant = std::integral_constant<Step, Kind>;

/// Calls `visit` with the step as a constant, and a value of the type that it sums in.
template <class Visit>
auto with_step(Step step, bool float64_sums, Visit visit) {
  const auto in_floats = [&](auto kind) {
    return float64_sums ? visit(kind, double{}) : visit(kind, float{});
  };
  switch (step) {
    case Step::product:
      return in_floats(StepConstant<Step::product>());
    case Step::squares:
      return in_floats(StepConstant<Step::squares>());
    case Step::absolute:
      return in_floats(StepConstant<Step::absolute>());
    case Step::largest:
      return in_floats(StepConstant<Step::largest>());
    case Step::unequal:
      return in_floats(StepConstant<Step::unequal>());
    case Step::power:
      return in_floats(StepConstant<Step::power>());
    case Step::bits:
      break;
  }
  return visit(StepConstant<Step::bits>(), uint32_t{});
}

struct Side {
  Matrix rows;
  const RowTerms* terms = nullptr;

  NEARMOST_SHARED RowTerms terms_of(int64_t row) const {
    return terms != nullptr ? terms[row] : RowTerms{1, 0};
  }

  Side slice(int64_t first, int64_t count) const {
    return {rows.slice(first, count), terms != nullptr ? terms + first : nullptr};
  }
};

/// Rows are loaded as (weight * row - centre) * unit.
///
/// A float32 sum must be within 165 * 2^-24 of the sum of its terms' magnitudes, so a back end adds
/// in short chains, and takes float64 for rows too wide for that. A product whose ending cancels
/// (`of_totals` is not 0) must keep to `product_error`.
struct Method {
  Step step = Step::product;
  bool float64_sums = false;
  bool half_products = false;  ///< allows them
  bool is_weighted = false;    ///< else every weight is 1
  double p = 0;
  const double* centre = nullptr;  ///< padded to kColumnPadding
  double unit = 1;
  Ending ending{};

  NEARMOST_SHARED bool is_plain() const { return !is_weighted && centre == nullptr && unit == 1; }

  NEARMOST_SHARED double weight_of(const Side& side, int64_t row) const {
    return is_weighted ? side.terms[row].weight : 1;
  }
};

/// Wider rows have too many short chains for a float32 sum of those.
inline constexpr int64_t kWidestFloat32 = 4096;

/// Whether a back end with `Traits::thin_rows` can take these rows with no copy, and so any number.
inline bool suits_thin_tiles(const Matrix& a, const Matrix& b, const Method& method) {
  return a.dtype == DType::float32 && b.dtype == DType::float32 && a.width <= kWidestFloat32 &&
         !method.float64_sums && method.centre == nullptr;
}

/// Relative to the product of the two rows' norms. In float64 it covers those norms' own error.
inline double product_error(int64_t width, bool float64_sums) {
  const auto columns = static_cast<double>(width);
  return float64_sums ? (1200 + columns / 100) * 0x1p-53 : (48 + fmin(columns / 256, 32)) * 0x1p-24;
}

struct Rectangle {
  int64_t row;
  int64_t column;
  int64_t rows;
  int64_t columns;
};

/// A back end may take this much scratch for each side of a block, for a float32-sized copy.
inline constexpr int64_t kSideBytes = int64_t{80} << 20;
inline constexpr int64_t kSideValueBytes = sizeof(float);
/// Rows too wide for a side this long to fit that are taken a span of columns at a time.
inline constexpr int64_t kShortestSide = 1024;

/// Entry (i, j) is of row i of `a` and row j of `b`. Tiles have kTileRows rows and columns.
struct Pairs {
  Side a;
  Side b;
  void* entries = nullptr;
  int64_t stride = 0;
  bool float64_entries = false;
  /// Tiles wholly below the diagonal, which is where j - i is this, are left out.
  int64_t diagonal = INT64_MIN / 2;
  uint32_t* doubts = nullptr;  ///< by tile; may be null
  /// A tile with more doubts than this is computed again as a tile, and the others pair by pair.
  uint32_t most_doubts = ~0U;
  /// Of the matrix that this is a block of. The order of a sum depends on these and not on the
  /// block's shape, so that its bits do not change with the threads or the memory.
  int64_t all_rows = a.rows.count;
  int64_t all_columns = b.rows.count;

  NEARMOST_SHARED int64_t all_tiles() const {
    return divide_up(all_rows, kTileRows) * divide_up(all_columns, kTileRows);
  }
  NEARMOST_SHARED int64_t tile_rows() const { return divide_up(a.rows.count, kTileRows); }
  NEARMOST_SHARED int64_t tile_columns() const { return divide_up(b.rows.count, kTileRows); }

  NEARMOST_SHARED bool is_wanted(int64_t tile_row, int64_t tile_column) const {
    return (tile_column - tile_row + 1) * kTileRows > diagonal + 1;
  }

  NEARMOST_SHARED uint32_t& doubts_in(int64_t tile_row, int64_t tile_column) const {
    return doubts[tile_row * tile_columns() + tile_column];
  }

  NEARMOST_SHARED bool has_few_doubts(int64_t tile) const {
    return doubts[tile] != 0 && doubts[tile] <= most_doubts;
  }

  NEARMOST_SHARED double read(int64_t i, int64_t j) const {
    if (float64_entries) return static_cast<const double*>(entries)[i * stride + j];
    return static_cast<const float*>(entries)[i * stride + j];
  }

  template <class Real>
  NEARMOST_SHARED void write(int64_t i, int64_t j, Real entry) const {
    if (float64_entries) {
      static_cast<double*>(entries)[i * stride + j] = entry;
    } else {
      static_cast<float*>(entries)[i * stride + j] = static_cast<float>(entry);
    }
  }
};

/// What `measure_pairs` writes. A distance of NaN means a value that is not finite, which only a
/// matrix product lets in; its plain sum is then the answer.
NEARMOST_SHARED double entry_of(Metric metric, const Sums& sums, double distance, double sign) {
  return sign * (distance == distance ? distance : finish(metric, sums)) + 0.0;
}

/// Which tiles or pairs of a block a primitive takes.
enum class Scope : uint8_t { all, doubted };

}  // namespace nearmost
