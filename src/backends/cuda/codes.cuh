// The layout of int8 codes on a GPU, for rows and queries alike.
//
// A tile of kTileRows lines is stored as [chunk of 16 columns][line][16 bytes]. Any run of whole
// chunks is then contiguous, so plain copies bring it to shared memory, where 8 lines of a chunk
// are the 128 bytes that ldmatrix and wgmma read without bank conflicts.
#pragma once

#include "backends/encoding.hpp"

namespace nearmost::cuda {

inline constexpr int kChunkBytes = 16;
inline constexpr int kTileChunkBytes = kTileRows * kChunkBytes;
/// The columns that one tensor-core instruction takes. Codes are padded to a multiple of this.
inline constexpr int kStepBytes = 32;
inline constexpr int kTileStepBytes = kTileRows * kStepBytes;
static_assert(kStepBytes == kColumnPadding);

NEARMOST_SHARED int steps_of(int64_t width) {
  return static_cast<int>(divide_up(width, kStepBytes));
}

template <class Byte>
NEARMOST_SHARED Byte* tile_codes(Byte* codes, int64_t tile, int steps) {
  return codes + tile * steps * kTileStepBytes;
}

/// The offset of a code within its tile.
NEARMOST_SHARED int code_offset(int line, int column) {
  return column / kChunkBytes * kTileChunkBytes + line * kChunkBytes + column % kChunkBytes;
}

}  // namespace nearmost::cuda
