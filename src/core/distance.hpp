// The canonical distance: how float64 sums become a returned value, and how values are ordered.
#pragma once

#include <cmath>

#include "core/element.hpp"
#include "core/formula.hpp"
#include "core/portable.hpp"

namespace nearmost {

/// What a kernel accumulates over a query q and a row x.
struct Sums {
  double cross =
      0;  ///< the metric's own term; for chebyshev and minkowski its greatest, not its sum
  double query = 0;  ///< q^2 for cosine, and max(q, x) for the jaccard metrics
  double row = 0;    ///< x^2, for cosine
};

NEARMOST_SHARED void accumulate(Metric metric, double query, double row, Sums& sums) {
  const double difference = fabs(query - row);
  if (is_euclidean(metric)) sums.cross += difference * difference;
  if (metric == Metric::cosine || metric == Metric::dot) sums.cross += query * row;
  if (metric == Metric::cosine) {
    sums.query += query * query;
    sums.row += row * row;
  }
  if (metric == Metric::manhattan || metric == Metric::jaccard) sums.cross += difference;
  if (metric == Metric::jaccard) sums.query += query > row ? query : row;
  if (metric == Metric::chebyshev) sums.cross = difference > sums.cross ? difference : sums.cross;
  if (metric == Metric::hamming) sums.cross += query != row ? 1 : 0;
  if (is_bit_metric(metric)) {
    sums.cross += count_bits(static_cast<uint32_t>(query) ^ static_cast<uint32_t>(row));
    sums.query += count_bits(static_cast<uint32_t>(query) | static_cast<uint32_t>(row));
  }
}

/// Wider rows are summed this many columns at a time, so that even float64's chains stay short.
inline constexpr int64_t kSumColumns = 1024;

NEARMOST_SHARED void join(Metric metric, const Sums& more, Sums& sums) {
  const bool is_greatest = metric == Metric::chebyshev || metric == Metric::minkowski;
  sums.cross =
      is_greatest ? (more.cross > sums.cross ? more.cross : sums.cross) : sums.cross + more.cross;
  sums.query += more.query;
  sums.row += more.row;
}

NEARMOST_SHARED double finish(Metric metric, const Sums& sums) {
  if (metric == Metric::euclidean) return sqrt(sums.cross);
  if (metric == Metric::dot) return 0.0 - sums.cross;  // never -0
  // 1 - sum(min) / sum(max), with no cancellation.
  if (metric == Metric::jaccard || metric == Metric::bit_jaccard)
    return sums.cross == 0 ? 0 : (sums.cross > sums.query ? 1 : sums.cross / sums.query);
  if (metric != Metric::cosine) return sums.cross;
  const double norms = sums.query * sums.row;
  if (norms == 0) return 1;
  // For equal rows the three sums are equal, and sqrt(s * s) is exactly s.
  const double distance = 1 - sums.cross / sqrt(norms);
  return distance < 0 ? 0 : (distance > 2 ? 2 : distance);
}

NEARMOST_SHARED bool is_finite(double value) { return fabs(value) <= kLargestDouble; }

/// Whether a sum of squares is so far from overflow and underflow that two can be multiplied.
NEARMOST_SHARED bool is_moderate(double squares) { return squares > 0x1p-500 && squares < 0x1p500; }

/// 1 / |row| from its sum of squares, also where that overflowed or underflowed; 0 for a zero row.
template <class T>
NEARMOST_SHARED double inverse_norm(double squares, const T* row, int64_t width) {
  if (is_moderate(squares)) return 1 / sqrt(squares);
  const double factor = squares < 1 ? 0x1p700 : 0x1p-700;
  double scaled = 0;
  for (int64_t column = 0; column < width; ++column)
    scaled += value_of(row[column]) * factor * (value_of(row[column]) * factor);
  return scaled == 0 ? 0 : factor / sqrt(scaled);
}

/// Whether `finish` can take the sums. Only float64 values can overflow or underflow them.
NEARMOST_SHARED bool is_sound(Metric metric, const Sums& sums, bool float64_input) {
  if (metric == Metric::minkowski) return sums.cross == 0 || sums.cross == kInfinity;
  if (!is_product_metric(metric)) return sums.query <= kLargestDouble;
  if (!float64_input || metric == Metric::dot) return fabs(sums.cross) <= kLargestDouble;
  if (metric == Metric::cosine) return is_moderate(sums.query) && is_moderate(sums.row);
  return is_moderate(sums.cross);
}

/// With differences taken as shares of the greatest, no power overflows, and those that underflow
/// do not matter. The caller takes every `step`-th column, and `total` adds up all callers' sums.
template <class Q, class T, class Total>
NEARMOST_SHARED double minkowski_distance(double p, double greatest, const Q* query, const T* row,
                                          int64_t width, int first, int step, Total total) {
  double sum = 0;
  for (int64_t start = 0; start < width; start += kSumColumns) {
    double part = 0;
    for (int64_t column = start + first; column < width && column < start + kSumColumns;
         column += step) {
      const double value = value_of(row[column]);
      part += pow(fabs(value_of(query[column]) - value) / greatest, p);
    }
    sum += part;
  }
  return greatest * pow(total(sum), 1 / p);
}

/// The distance of a pair whose plain sums are not sound, computed on scaled values. NaN if a
/// value is not finite. A crew shares the columns.
template <class Q, class T, class Crew>
NEARMOST_SHARED double rescaled_distance(Metric metric, const Q* query, const T* row, int64_t width,
                                         const Crew& crew) {
  // The euclidean metrics scale the difference, as a query against zero.
  const bool euclidean = is_euclidean(metric);
  const auto row_at = [&](int64_t column) -> double {
    return euclidean ? 0 : value_of(row[column]);
  };
  const auto query_at = [&](int64_t column) -> double {
    const double value = value_of(query[column]);
    return euclidean ? value - value_of(row[column]) : value;
  };
  double query_peak = 0;
  double row_peak = 0;
  int is_bad = 0;
  for (int64_t column = crew.member(); column < width; column += crew.size()) {
    query_peak = fmax(query_peak, fabs(query_at(column)));
    row_peak = fmax(row_peak, fabs(row_at(column)));
    is_bad |= is_finite(value_of(query[column])) && is_finite(value_of(row[column])) ? 0 : 1;
  }
  query_peak = crew.most(query_peak);
  row_peak = crew.most(row_peak);
  if (crew.most(is_bad) != 0) return kNotANumber;
  if (euclidean || metric == Metric::jaccard) query_peak = row_peak = fmax(query_peak, row_peak);
  if (query_peak > kLargestDouble) return kInfinity;
  if (query_peak == 0 || row_peak == 0) return finish(metric, {});

  const int query_power = ilogb(query_peak);
  const int row_power = ilogb(row_peak);
  Sums sums;
  const int64_t chain = crew.size() * kSumColumns;
  for (int64_t start = crew.member(); start < width; start += chain) {
    Sums part;
    for (int64_t column = start; column < width && column < start + chain; column += crew.size()) {
      accumulate(metric, scalbn(query_at(column), -query_power), scalbn(row_at(column), -row_power),
                 part);
    }
    join(metric, part, sums);
  }
  sums = {crew.sum(sums.cross), crew.sum(sums.query), crew.sum(sums.row)};
  if (metric == Metric::cosine || metric == Metric::jaccard) return finish(metric, sums);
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
