// AVX-512 VNNI, as the int8 tile takes an instruction set.
#pragma once

#include <immintrin.h>

#include "backends/cpu/int8/tile.hpp"

namespace nearmost::cpu {

template <int Vectors, int Queries>
struct Avx512Vnni {
  using Vector = Int32x16;
  static constexpr int kVectors = Vectors;
  static constexpr int kQueries = Queries;
  static constexpr int kRowBias = 128;

  static Vector dot(Vector sums, Vector rows, Vector query) {
    return Vector(_mm512_dpbusd_epi32(__m512i(sums), __m512i(rows), __m512i(query)));
  }

  static unsigned at_least(Vector sums, Vector least) {
    return _mm512_cmpge_epi32_mask(__m512i(sums), __m512i(least));
  }
};

}  // namespace nearmost::cpu
