// What one pass over a matrix finds, before its distances are computed.
#pragma once

#include <cmath>

#include "core/distance.hpp"
#include "core/element.hpp"
#include "core/formula.hpp"
#include "core/matrix.hpp"

namespace nearmost {

struct RowTerms {
  double weight;  ///< by which the row is multiplied as it is loaded
  double total;   ///< the row's own part of its distances
};

/// What a matrix holds. Each field starts with all bits set and is only ever lowered.
struct Extent {
  uint64_t first_not_finite = ~uint64_t{0};
  uint64_t first_negative = ~uint64_t{0};
  uint64_t smallest_bits = ~uint64_t{0};          ///< of the least magnitude that is not zero
  uint64_t largest_bits_inverted = ~uint64_t{0};  ///< of the greatest magnitude
};

/// What one pass over a row finds.
struct RowFacts {
  double squares = 0;  ///< about the centre, if there is one
  double sum = 0;
  double least = 0;
  double smallest = kInfinity;
  double largest = 0;

  NEARMOST_SHARED void add(double value, double centre) {
    const double size = fabs(value);
    squares += (value - centre) * (value - centre);
    sum += value;
    least = value < least ? value : least;
    smallest = size < smallest && size != 0 ? size : smallest;
    largest = size > largest ? size : largest;
  }

  NEARMOST_SHARED void join(const RowFacts& other) {
    squares += other.squares;
    sum += other.sum;
    least = other.least < least ? other.least : least;
    smallest = other.smallest < smallest ? other.smallest : smallest;
    largest = other.largest > largest ? other.largest : largest;
  }
};

struct Inspection {
  Matrix rows;
  Metric metric = Metric::euclidean;
  const double* centre = nullptr;
  RowTerms* terms = nullptr;  ///< may be null
  Extent* extent = nullptr;

  /// `lower(field, value)` lowers a field that other threads lower too.
  template <class T, class Lower>
  NEARMOST_SHARED void record(int64_t row, const T* values, const RowFacts& facts,
                              Lower lower) const {
    if (!(fabs(facts.sum) <= kLargestDouble) && !all_within(values, rows.width, kLargestDouble)) {
      lower(extent->first_not_finite, row);
    }
    if (facts.least < 0) lower(extent->first_negative, row);
    if (facts.smallest < kInfinity)
      lower(extent->smallest_bits, from_bits<uint64_t>(facts.smallest));
    lower(extent->largest_bits_inverted, ~from_bits<uint64_t>(facts.largest));
    if (terms == nullptr) return;
    if (metric != Metric::cosine) {
      terms[row] = {1, is_euclidean(metric) ? facts.squares : facts.sum};
    } else {
      // Half the squared distance from a zero row to a unit one is 1/2, and must come to 1.
      const double weight = inverse_norm(facts.squares, values, rows.width);
      terms[row] = {weight, weight > 0 ? 0 : 0.5};
    }
  }

  /// For the bit metrics, under which no value is wrong.
  NEARMOST_SHARED void record_bits(int64_t row) const {
    int64_t bits = 0;
    for (int64_t column = 0; column < rows.width; ++column)
      bits += count_bits(rows.row<uint8_t>(row)[column]);
    terms[row] = {1, static_cast<double>(bits)};
  }
};

}  // namespace nearmost
