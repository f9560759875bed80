// Rows split for tensor cores.
//
// Each row is scaled by a power of two and split into two float16 parts, x = high + low, which hold
// 22 bits of it. Three products then give a b = high high + high low + low high to 3 * 2^-22.
#pragma once

#include "backends/cuda/rows.cuh"

namespace nearmost::cuda {

inline constexpr int kChunkColumns = 8;
inline constexpr int kStageChunks = kColumnPadding / kChunkColumns;

/// A *stage* is kColumnPadding columns of a tile. It is laid out as codes are, for the same
/// reasons.
struct SplitStage {
  uint4 high[kStageChunks][kTileRows];
  uint4 low[kStageChunks][kTileRows];
};

/// The row of a tile that a line holds. The columns that a lane has of two neighbouring fragments
/// are then adjacent in the result.
NEARMOST_SHARED int row_in_line(int line) {
  return (line & ~14) | (line & 6) << 1 | (line & 8) >> 2;
}

/// By row of a tile.
struct alignas(16) SplitTerms {
  float unscale[kTileRows];  ///< NaN if too large, too small or not finite: its entries are doubts
  float total[kTileRows];
  /// How many values are so far below the peak that 22 bits were not kept.
  uint32_t rounded[kTileRows];
  uint32_t peak[kTileRows];  ///< the bits of the largest magnitude
};

/// Each such value is off by at most 2^-25, and meets one below 2^15.
inline constexpr float kRoundedLoss = 0x1p-10F;

/// Which parts a product takes.
enum class Splitting : uint8_t {
  both,
  exact,  ///< the high parts, which are the values themselves
  rough,  ///< the high parts, with no care for the sums' last bits
};

struct SplitRows {
  SplitStage* all;
  SplitTerms* terms;  ///< by tile
  int stages;

  NEARMOST_SHARED SplitStage* of(int64_t tile) const { return all + tile * stages; }
};

}  // namespace nearmost::cuda
