// Sketches: shorter codes for the same rows, which give lower bounds alone. The notation is that of
// bounds.hpp.
//
// Let B be a *basis*: any matrix with |By| <= |y| for all y. What it leaves of y is the *rest*,
// p(y) = sqrt(|y|^2 - |By|^2), which is the length of y under the form I - B'B and so keeps
// Cauchy and Schwarz's inequality. The sketch z = (By, p(y)) therefore has
//     |z| = |y|,    <z_q, z_x> >= <y_q, y_x>,    |z_q - z_x| <= |y_q - y_x|.
// No gap is smaller than that of the sketches, so the sieve may test their codes in the rows'
// place.
#pragma once

#include <algorithm>
#include <cmath>

#include "backends/bounds.hpp"

namespace nearmost {

/// The rest is spread evenly over this many columns, lest it set the scale of them all.
inline constexpr int kRestColumns = 4;

/// Its slots and tiles hold the same rows as the segment's own.
struct Sketch {
  Matrix basis;  ///< float32, with any strides, and at most kWidestFloat32 wide
  int8_t* codes = nullptr;
  Slot* slots = nullptr;
  Tile* tiles = nullptr;

  int64_t width() const { return basis.count + kRestColumns; }

  /// As `sieve` and `shortlist` are to see the segment.
  SegmentView in_place_of(SegmentView segment) const {
    segment.rows = {nullptr, DType::float32, segment.rows.count, width()};
    segment.codes = codes;
    segment.slots = slots;
    segment.tiles = tiles;
    return segment;
  }
};

struct Rest {
  float column;  ///< what each of its columns holds
  float error;   ///< at least the distance from the computed sketch to the true one
};

/// From |y|^2 and the squared norm of By as `pairwise` computes it, both summed in float64.
///
/// Each entry of By is within 165 * 2^-24 |y|, so the whole is within e |y| for the e below, which
/// has room for the other roundings. The rest's square is then off by at most d = (2e + e^2) |y|^2,
/// and the rest by the lesser of sqrt(d) and d / rest.
inline Rest rest_of(double whole, double kept, int64_t sketch_width) {
  const double error = 0x1p-16 * std::sqrt(static_cast<double>(sketch_width));
  const double doubt = (2 + error) * error * whole;
  const double rest = std::sqrt(std::max(whole - kept, 0.0));
  return {static_cast<float>(rest / std::sqrt(double{kRestColumns})),
          static_cast<float>(error * std::sqrt(whole) +
                             (rest * rest > doubt ? doubt / rest : std::sqrt(doubt)))};
}

}  // namespace nearmost
