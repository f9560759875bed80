// The distances that nearmost knows. Lower is nearer in all of them.
#pragma once

#include <cstdint>
#include <string_view>

namespace nearmost {

enum class Metric : std::uint8_t {
  euclidean,
  sqeuclidean,
  cosine,  ///< 1 - cos; 1 if either row is zero
  dot,     ///< -<a, b>
  manhattan,
  chebyshev,
  minkowski,    ///< takes the option `p`
  hamming,      ///< the number of positions that differ
  jaccard,      ///< 1 - sum(min) / sum(max) of non-negative rows; 0 for two zero rows
  bit_hamming,  ///< the same two over the bits of uint8 rows
  bit_jaccard,
};

/// Accepts the names above and their usual aliases ("l2", "ip"), in any letter case.
Metric parse_metric(std::string_view name);

std::string_view name_of(Metric metric);

}  // namespace nearmost
