// The int8 tile for AVX-512 VNNI.
#include <immintrin.h>

#include "backends/cpu/int8/tile.hpp"

namespace nearmost::cpu {
namespace {

struct Isa {
  using Vector = Int32x16;
  static constexpr int kVectors = 4;
  static constexpr int kQueries = 6;
  static constexpr int kLargestQueryCode = 127;
  static constexpr int kRowBias = 128;

  static Vector dot(Vector sums, Vector rows, Vector query) {
    return Vector(_mm512_dpbusd_epi32(__m512i(sums), __m512i(rows), __m512i(query)));
  }

  static unsigned at_least(Vector sums, Vector least) {
    return _mm512_cmpge_epi32_mask(__m512i(sums), __m512i(least));
  }
};

}  // namespace

constinit const Int8Kernel kAvx512Vnni = Int8Tile<Isa>::kernel();

}  // namespace nearmost::cpu
