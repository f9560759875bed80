// The int8 tile for Arm. It is built twice: for plain NEON, and with the dot-product extension.
#include <arm_neon.h>

#include "backends/cpu/int8/tile.hpp"

namespace nearmost::cpu {
namespace {

struct Isa {
  using Vector = Int32x4;
  static constexpr int kVectors = 4;
  static constexpr int kRowBias = 0;

#ifdef NEARMOST_DOT_INSTRUCTION
  static constexpr int kQueries = 6;

  static Vector dot(Vector sums, Vector rows, Vector query) {
    return Vector(vdotq_s32(int32x4_t(sums), int8x16_t(rows), int8x16_t(query)));
  }
#else
  static constexpr int kQueries = 5;

  static Vector dot(Vector sums, Vector rows, Vector query) {
    const int16x8_t low = vmull_s8(vget_low_s8(int8x16_t(rows)), vget_low_s8(int8x16_t(query)));
    const int16x8_t high = vmull_high_s8(int8x16_t(rows), int8x16_t(query));
    // Two products of at most 127 * 127 fit in 16 bits.
    return Vector(vpadalq_s16(int32x4_t(sums), vpaddq_s16(low, high)));
  }
#endif

  static unsigned at_least(Vector sums, Vector least) {
    return vaddvq_s32(int32x4_t((sums >= least) & Vector{1, 2, 4, 8}));
  }
};

}  // namespace

#ifdef NEARMOST_DOT_INSTRUCTION
constinit const Int8Kernel kNeonDot = Int8Tile<Isa>::kernel();
#else
constinit const Int8Kernel kNeon = Int8Tile<Isa>::kernel();
#endif

}  // namespace nearmost::cpu
