// The int8 tile for 256-bit x86 vectors. It is built twice: for AVX2 alone, and with AVX-VNNI.
#include <immintrin.h>

#include "backends/cpu/int8/tile.hpp"

namespace nearmost::cpu {
namespace {

struct Isa {
  using Vector = Int32x8;
  static constexpr int kVectors = 2;
  static constexpr int kQueries = 6;
  static constexpr int kRowBias = 128;

#ifdef NEARMOST_DOT_INSTRUCTION
  static Vector dot(Vector sums, Vector rows, Vector query) {
    return Vector(_mm256_dpbusd_avx_epi32(__m256i(sums), __m256i(rows), __m256i(query)));
  }
#else
  static Vector dot(Vector sums, Vector rows, Vector query) {
    sums = Vector(
        _mm256_add_epi16(__m256i(sums), _mm256_maddubs_epi16(__m256i(rows), __m256i(query))));
    // Else g++ regroups a chain's sums, and they no longer fit the registers.
    asm volatile("" : "+x"(sums));
    return sums;
  }

  static Vector widen(Vector halves) {
    return Vector(_mm256_madd_epi16(__m256i(halves), _mm256_set1_epi16(1)));
  }
#endif

  static unsigned at_least(Vector sums, Vector least) {
    return _mm256_movemask_ps(__m256(least > sums)) ^ 0xFFU;
  }
};

}  // namespace

#ifdef NEARMOST_DOT_INSTRUCTION
constinit const Int8Kernel kAvxVnni = Int8Tile<Isa>::kernel();
#else
constinit const Int8Kernel kAvx2 = Int8Tile<Isa>::kernel();
#endif

}  // namespace nearmost::cpu
