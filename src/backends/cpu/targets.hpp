// The instruction sets that the CPU back end is built for, and which of them this machine runs.
#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

#include "backends/cpu/int8/kernel.hpp"

namespace nearmost::cpu {

/// Which of Highway's targets runs the floating-point kernels.
enum class Vectors : std::uint8_t { avx512, avx2, baseline };

struct Target {
  const char* name;
  Vectors vectors;
  const Int8Kernel* int8;
  double sieve_rate;     ///< multiply-adds a second on one core, roughly
  double survivor_rows;  ///< see `Traits`
  /// In `int8`'s place for codes that would be mostly its padding.
  const Int8Kernel* narrow_int8 = int8;

  int64_t widest_narrow() const { return int8->code_padding / 2; }
  const Int8Kernel& int8_for(int64_t width) const {
    return width <= widest_narrow() ? *narrow_int8 : *int8;
  }
};

/// Fastest first.
std::vector<Target> supported_targets();

template <class Function>
Function for_vectors(Vectors vectors, Function baseline, std::type_identity_t<Function> avx2,
                     std::type_identity_t<Function> avx512) {
  const Function best = vectors == Vectors::avx512 ? avx512 : avx2;
  return vectors != Vectors::baseline && best != nullptr ? best : baseline;
}

}  // namespace nearmost::cpu

// Highway's own dispatch has one choice for the process and lives in its shared library. Choosing
// here gives each variant its own, and needs only Highway's headers.
#define NEARMOST_FOR_VECTORS(vectors, function)                                   \
  for_vectors(vectors, &HWY_STATIC_DISPATCH(function), HWY_CHOOSE_AVX2(function), \
              HWY_CHOOSE_AVX3(function))

// The same for a kernel that reads rows as double if `dtype` is float64, and else as float.
// NOLINTBEGIN(bugprone-macro-parentheses): the last argument is a template's name
#define NEARMOST_FOR_ROWS(vectors, dtype, function)                            \
  ((dtype) == DType::float64 ? NEARMOST_FOR_VECTORS(vectors, function<double>) \
                             : NEARMOST_FOR_VECTORS(vectors, function<float>))
// NOLINTEND(bugprone-macro-parentheses)
