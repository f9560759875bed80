// Rows split for tensor cores.
//
// Each row is scaled by a power of two and split into two float16 parts, x = high + low, which hold
// 22 bits of it. Three products then give a b = high high + high low + low high to 3 * 2^-22.
#pragma once

#include <cuda_fp16.h>

#include "backends/cuda/tile.cuh"

namespace nearmost::cuda {

/// kColumnPadding columns of one row.
struct alignas(16) SplitLine {
  Quad<__half> high[kLineQuads];
  Quad<__half> low[kLineQuads];
};

/// A scaled row's peak is below this.
inline constexpr float kScaledPeak = 0x1p15F;

struct alignas(8) SplitTerms {
  float unscale;  ///< NaN for a row too large, too small or not finite, whose entries are doubts
  /// The scaled errors of the values so far below the peak that 22 bits were not kept, summed.
  float lost;
};

struct SplitRows {
  SplitLine* lines;
  SplitTerms* terms;
  int stages;
};

}  // namespace nearmost::cuda
