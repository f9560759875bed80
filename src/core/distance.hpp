// The canonical distance: how float64 sums become a returned value, and how values are ordered.
#pragma once

#include <cmath>

#include "core/element.hpp"
#include "core/portable.hpp"
#include "nearmost/metric.hpp"

namespace nearmost {

/// What a kernel accumulates over a query q and a row x.
struct Sums {
  double cross = 0;  ///< (q - x)^2 for the euclidean metrics, else q x
  double query = 0;  ///< q^2, for cosine
  double row = 0;    ///< x^2, for cosine
};

NEARMOST_SHARED constexpr bool is_euclidean(Metric metric) {
  return metric == Metric::euclidean || metric == Metric::sqeuclidean;
}

NEARMOST_SHARED void accumulate(Metric metric, double query, double row, Sums& sums) {
  if (is_euclidean(metric)) {
    sums.cross += (query - row) * (query - row);
    return;
  }
  sums.cross += query * row;
  if (metric == Metric::cosine) {
    sums.query += query * query;
    sums.row += row * row;
  }
}

NEARMOST_SHARED double finish(Metric metric, const Sums& sums) {
  if (metric == Metric::euclidean) return sqrt(sums.cross);
  if (metric == Metric::sqeuclidean) return sums.cross;
  if (metric == Metric::dot) return 0.0 - sums.cross;  // never -0
  const double norms = sums.query * sums.row;
  if (norms == 0) return 1;
  // For equal rows the three sums are equal, and sqrt(s * s) is exactly s.
  const double distance = 1 - sums.cross / sqrt(norms);
  return distance < 0 ? 0 : (distance > 2 ? 2 : distance);
}

/// Whether a sum of squares is so far from overflow and underflow that two can be multiplied.
NEARMOST_SHARED bool is_moderate(double squares) { return squares > 0x1p-500 && squares < 0x1p500; }

/// Whether the sums can be trusted. Only float64 values can overflow or underflow them.
NEARMOST_SHARED bool is_sound(Metric metric, const Sums& sums, bool float64_input) {
  if (!float64_input || metric == Metric::dot) return fabs(sums.cross) <= kLargestDouble;
  if (metric == Metric::cosine) return is_moderate(sums.query) && is_moderate(sums.row);
  return is_moderate(sums.cross);
}

/// The distance of a pair whose plain sums are not sound, computed on values scaled by powers of
/// two. NaN if a value is not finite.
template <class T>
NEARMOST_SHARED double rescaled_distance(Metric metric, const double* query, const T* row,
                                         int64_t width) {
  if (!all_within(query, width, kLargestDouble) || !all_within(row, width, kLargestDouble)) {
    return kNotANumber;
  }
  const bool euclidean = is_euclidean(metric);
  double query_peak = 0;
  double row_peak = 0;
  for (int64_t column = 0; column < width; ++column) {
    const double value = value_of(row[column]);
    query_peak = fmax(query_peak, fabs(euclidean ? query[column] - value : query[column]));
    row_peak = fmax(row_peak, fabs(value));
  }
  if (query_peak > kLargestDouble) return kInfinity;
  if (query_peak == 0 || (row_peak == 0 && !euclidean)) return finish(metric, {});

  const int query_power = ilogb(query_peak);
  const int row_power = euclidean ? query_power : ilogb(row_peak);
  Sums sums;
  for (int64_t column = 0; column < width; ++column) {
    const double value = value_of(row[column]);
    if (euclidean) {
      accumulate(metric, scalbn(query[column] - value, -query_power), 0, sums);
    } else {
      accumulate(metric, scalbn(query[column], -query_power), scalbn(value, -row_power), sums);
    }
  }
  if (metric == Metric::cosine) return finish(metric, sums);
  return scalbn(finish(metric, sums), query_power + (metric == Metric::euclidean ? 0 : row_power));
}

/// A distance as an integer with the same order. For float32 results it is first rounded to
/// float32's precision but not to its range, so that rows tie exactly when their returned
/// distances do, and yet distances that overflow or underflow keep their true order.
NEARMOST_SHARED uint64_t key_of(double distance, bool float64_result) {
  constexpr uint64_t kSign = uint64_t{1} << 63U;
  constexpr uint64_t kLastKept = uint64_t{1} << 29U;
  auto bits = from_bits<uint64_t>(distance + 0.0);
  if (!float64_result) {
    bits = (bits + kLastKept / 2 - 1 + ((bits & kLastKept) != 0 ? 1 : 0)) & ~(kLastKept - 1);
  }
  return (bits & kSign) != 0 ? ~bits : bits | kSign;
}

/// A measured row. All bits set is the empty place, which sorts last.
struct alignas(16) Neighbor {
  uint64_t key;
  uint64_t id;

  NEARMOST_SHARED static Neighbor none() { return {~uint64_t{0}, ~uint64_t{0}}; }

  NEARMOST_SHARED double distance() const {
    constexpr uint64_t kSign = uint64_t{1} << 63U;
    if (key == none().key) return kInfinity;
    return from_bits<double>((key & kSign) != 0 ? key ^ kSign : ~key);
  }

  NEARMOST_SHARED bool operator<(const Neighbor& other) const {
    return key < other.key || (key == other.key && id < other.id);
  }
};

}  // namespace nearmost
