// The bounds by which rows are rejected unmeasured, each with its proof. docs/sieve.md tells the
// whole argument; every back end takes its arithmetic from here.
//
// Notation. y is a row or query placed exactly in the segment's frame, and y^ = scale * code its
// decoded copy, with |y - y^| <= r. N is |y^|^2, and I the exact integer product of two codes.
// A pair's *gap* is |y_q - y_x|, or -<y_q, y_x> for dot; it grows with the pair's distance.
// A query's *limit* is a gap that no row among its k nearest can exceed.
#pragma once

#include <cmath>

#include "backends/encoding.hpp"
#include "core/distance.hpp"
#include "core/portable.hpp"

namespace nearmost {

/// Each formula below makes fewer than 16 float32 roundings on any one term, so moving every term
/// by 16 * 2^-24 of itself, towards keeping the row, covers them all in any order, fused or not.
inline constexpr float kSlack = 0x1p-20F;
inline constexpr float kUp = 1 + kSlack;
inline constexpr float kDown = 1 - kSlack;
/// Added to every radius. It is far more than underflow can take from any sum here.
inline constexpr float kLeastRadius = 0x1p-40F;
inline constexpr float kLeastScale = 0x1p-50F;
/// A *wild* row is too far out for float32 arithmetic. It is coded as zero, with a radius that
/// passes every test: limits are at least -kWildRadius / 2.
inline constexpr float kWildSquaredNorm = 0x1p80F;
inline constexpr float kWildRadius = 0x1p60F;

// ---- Encoding ----

/// 1 / |x|, by which cosine rows and dot queries are scaled: 0 for a zero row, and NaN, which
/// makes the row wild, if the squares left float64's range.
template <class T>
NEARMOST_SHARED double unit_weight(double squares, const T* row, int64_t width) {
  if (is_moderate(squares)) return 1 / sqrt(squares);
  return squares == 0 && all_within(row, width, 0) ? 0 : kNotANumber;
}

/// Queries of the dot metric are scaled to unit length and not centred, since
/// <q, x> = <q, centre> + <q, x - centre>. All others are placed as rows are.
NEARMOST_SHARED bool centres_queries(Metric metric) { return metric != Metric::dot; }

NEARMOST_SHARED bool is_wild(const RowSummary& row) {
  return !(row.squared_norm < kWildSquaredNorm);
}

/// Sorts by norm. Rows with equal values, and few others, get equal keys.
NEARMOST_SHARED uint64_t sort_key(const RowSummary& row, uint32_t hash) {
  const float squared_norm = is_wild(row) ? kWildSquaredNorm : row.squared_norm;
  return uint64_t{from_bits<uint32_t>(squared_norm) >> 7U} << 24U | hash >> 8U;
}
inline constexpr int kSortKeyBits = 48;
inline constexpr uint32_t kHashFactor = 0x9E3779B1;

/// Whether the tile of ranks from `first` on is full, and its rows have the key of the one before.
NEARMOST_SHARED bool may_repeat(const uint64_t* sorted_keys, int64_t first, int64_t rows) {
  return first > 0 && first + kTileRows <= rows &&
         sorted_keys[first - 1] == sorted_keys[first + kTileRows - 1];
}

inline constexpr int kLargestRowCode = 127;

NEARMOST_SHARED float scale_for(float peak, int largest_code) {
  const float scale = peak / static_cast<float>(largest_code);
  return scale > kLeastScale ? scale : kLeastScale;
}

/// Twice the relative error of any float32 sum of `width` rounded products.
NEARMOST_SHARED float sum_error(int64_t width) { return static_cast<float>(width + 16) * 0x1p-23F; }

/// How far a row placed in float64 and rounded to float32 can be from y. Rounding moves it by
/// 2^-24 |y|; the rest covers an unfused residual and the error of `norm` itself.
NEARMOST_SHARED float drift_of(float norm) { return norm * 0x1p-22F + kLeastRadius; }

/// What quantising a placed row finds.
struct Rounding {
  float squared_residual;
  int32_t squared_code;
  int32_t code_sum;
};

/// r = |float(y) - y^| + |y - float(y)|, by the triangle inequality.
NEARMOST_SHARED Slot make_slot(const RowSummary& summary, const Rounding& rounding, float scale,
                               int64_t width, uint32_t row) {
  if (is_wild(summary)) return {0, kWildRadius, scale, row};
  const float residual = sqrtf(rounding.squared_residual) * (1 + sum_error(width));
  return {scale * scale * static_cast<float>(rounding.squared_code),
          residual + drift_of(sqrtf(summary.squared_norm)), scale, row};
}

NEARMOST_SHARED EncodedQuery make_query(const RowSummary& summary, const Rounding& rounding,
                                        float scale, int64_t width, double weight, double offset) {
  if (is_wild(summary) || !(fabs(offset) <= kLargestDouble))
    return {kNotANumber, 0, 0, 0, scale, 0, 0, kFloatInfinity};
  const Slot slot = make_slot(summary, rounding, scale, width, 0);
  return {weight,
          offset,
          slot.squared_norm,
          slot.radius,
          scale,
          drift_of(sqrtf(summary.squared_norm)),
          rounding.code_sum,
          kFloatInfinity};
}

// ---- The limit ----

/// The absolute error of a measured cosine, or of a product of unit rows.
NEARMOST_SHARED double noise_of(const Frame& frame) {
  return static_cast<double>(frame.width + 16) * 0x1p-49;
}

/// The limit of a query that already has k measured rows within `worst`.
///
/// A row that ties with `worst` must survive, since it may have a lower id. Its true distance is
/// then above `worst` by at most the rounding to float32 and the error of the float64 sums: the
/// first is relative, and the second too but for cosine and dot, which get `noise`.
/// For cosine, 1 - cos is half the squared distance of the unit rows. A zero row stays at the
/// origin, where its gap implies a distance of at most 1/2; its distance is 1, so the bound holds.
NEARMOST_SHARED float limit_of(const Frame& frame, const EncodedQuery& query, double worst) {
  // NOLINTNEXTLINE(misc-redundant-expression): a test for NaN
  if (!(worst < kInfinity) || query.weight != query.weight) return kFloatInfinity;
  const double noise = noise_of(frame);
  worst = worst < -kLargestDouble ? -kLargestDouble : worst;
  worst += fabs(worst) * 0x1p-23 + 0x1p-1022;  // results that underflowed tie too

  double gap = worst;
  if (frame.metric == Metric::sqeuclidean) gap = sqrt(worst);
  if (frame.metric == Metric::cosine) gap = sqrt(2 * (worst + noise));
  if (frame.metric == Metric::dot) {
    gap = worst * query.weight + query.offset + noise * frame.centre_norm;
  }
  gap *= frame.unit;
  if (!(gap < kWildRadius)) return kFloatInfinity;
  if (gap < -kWildRadius / 2) return -kWildRadius / 2;
  return static_cast<float>(gap + fabs(gap) * kSlack);
}

/// The limit of a query that has k rows, which it may return, whose gaps are at most `upper`.
///
/// This is `limit_of` backwards, with each margin on the other side, and gives a distance that none
/// of them is returned above. A zero query's gaps say nothing of its distances.
NEARMOST_SHARED float limit_over(const Frame& frame, const EncodedQuery& query, float upper) {
  if (!(upper < kWildRadius / 2) || !(query.weight > 0)) return kFloatInfinity;
  const double noise = noise_of(frame);
  const double gap = upper / frame.unit;
  double worst = gap;
  if (frame.metric == Metric::sqeuclidean) worst = gap * gap;
  if (frame.metric == Metric::cosine) worst = gap * gap / 2 + noise;
  if (frame.metric == Metric::dot)
    worst = (gap - query.offset + noise * frame.centre_norm) / query.weight;
  return limit_of(frame, query, worst + fabs(worst) * 0x1p-22 + 0x1p-1022);
}

// ---- The sieve's first test: one integer comparison for a query and a whole tile ----
//
// Euclidean. The gap is at least |q^ - x^| - r_q - r_x, so with R = limit + r_q a neighbour has
//     N_q + N_x - 2 s_q s_x I <= (R + r_x)^2,
//     I >= ((N_q - R^2) + (N_x - r_x^2) - 2R r_x) / (2 s_q s_x).
// Dot. <y_q, y_x> - <q^, x^> = <y_q, y_x - x^> + <y_q - q^, x^>, and |y_q| <= 1, so a neighbour has
//     I >= (-limit - r_x - r_q |x^|) / (s_q s_x).
// Both read (gate.base + tile.base + gate.slope * tile.slope) / scales, with gate.slope <= 0. The
// least base and the greatest slope among a tile's rows therefore hold for each of them.

struct Gate {
  float base;
  float slope;
  float inverse_scale;

  /// Lets no row through.
  NEARMOST_SHARED static Gate closed() { return {kFloatInfinity, 0, 1}; }
};

NEARMOST_SHARED Gate gate_of(Metric metric, const EncodedQuery& query, float limit) {
  if (metric == Metric::dot) return {-limit, -query.radius, 1 / query.scale};
  const float reach = limit + query.radius;
  return {query.squared_norm * kDown - reach * reach * kUp, -2 * reach, 0.5F / query.scale};
}

NEARMOST_SHARED float tile_base(Metric metric, const Slot& slot) {
  if (metric == Metric::dot) return -slot.radius * kUp;
  return slot.squared_norm * kDown - slot.radius * slot.radius * kUp;
}

NEARMOST_SHARED float tile_slope(Metric metric, const Slot& slot) {
  return (metric == Metric::dot ? sqrtf(slot.squared_norm) : slot.radius) * kUp;
}

/// A row of the tile whose product is below this is no neighbour. Products are integers, so the
/// value may be rounded to one in either direction. It may be infinite but is never NaN.
NEARMOST_SHARED float least_product(const Gate& gate, const Tile& tile) {
  return (gate.base + tile.base + gate.slope * tile.slope) * tile.inverse_scale *
         gate.inverse_scale;
}

/// Ties go to the lower id, so a row with `needed` equal rows before it is never returned.
NEARMOST_SHARED bool is_redundant(const Tile& tile, int64_t needed) {
  return tile.copies_before >= needed;
}

// ---- The sieve's second test: the same inequality with one row's own terms ----

struct GapRange {
  float lower;
  float upper;
};

/// For cosine, a row whose gap may be one unit may be a zero row, whose distance is that of a gap
/// of sqrt(2) units. Its upper bound must say so.
NEARMOST_SHARED GapRange with_zero_row(const Frame& frame, float lower, float upper) {
  if (frame.metric != Metric::cosine) return {lower, upper};
  const auto unit = static_cast<float>(smaller(frame.unit, double{kWildRadius}));
  return {lower, larger(upper, lower <= unit && unit <= upper ? 1.4143F * unit : 0.0F)};
}

/// Each end follows from the triangle inequality, or for dot from the same error term.
NEARMOST_SHARED GapRange gap_range(const Frame& frame, const EncodedQuery& query, const Slot& slot,
                                   int32_t code_product) {
  const float product = query.scale * slot.scale * static_cast<float>(code_product);
  if (frame.metric == Metric::dot) {
    const float error =
        (slot.radius + query.radius * sqrtf(slot.squared_norm)) * kUp + fabsf(product) * kSlack;
    return {-product - error, error - product};
  }
  // The terms cancel, so the slack is taken from their size and not from the result's.
  const float norms = query.squared_norm + slot.squared_norm;
  const float error = (query.radius + slot.radius) * kUp;
  return with_zero_row(frame, sqrtf(larger(norms * kDown - 2 * product, 0.0F)) * kDown - error,
                       sqrtf(larger(norms * kUp - 2 * product, 0.0F)) * kUp + error);
}

// ---- The direct path's test, on float32 copies of the placed rows ----
//
// Euclidean. The copies are within their drifts of y_q and y_x, and the sum S of their squared
// differences has only a relative error, so a neighbour has S <= (limit + drifts)^2 (1 + error).
// Dot. The sum of products is within error * |y_x| of the truth, and that covers the drifts.

/// The part of the test that belongs to a row.
NEARMOST_SHARED float direct_allowance(const Frame& frame, const Slot& slot) {
  if (slot.radius == kWildRadius) return kWildRadius;
  const float norm = sqrtf(slot.squared_norm) + slot.radius;
  return frame.metric == Metric::dot ? norm * sum_error(frame.width) + kLeastRadius
                                     : drift_of(norm);
}

/// A neighbour's S, or for dot its negated sum of products, is at most this. `reach` is the
/// query's limit plus its drift.
NEARMOST_SHARED float direct_bound(const Frame& frame, float reach, float allowance) {
  const float bound = reach + allowance;
  return frame.metric == Metric::dot ? bound : bound * bound * (1 + sum_error(frame.width));
}

/// The same backwards: the gap of a row with this S is at most the result.
NEARMOST_SHARED float direct_upper(const Frame& frame, float sum, float drift, float allowance) {
  const float gap = frame.metric == Metric::dot ? sum : sqrtf(sum * (1 + sum_error(frame.width)));
  return with_zero_row(frame, 0, gap + fabsf(gap) * kSlack + (drift + allowance) * kUp).upper;
}

/// A zero query is equally far from every row under cosine and dot, so ids alone decide.
NEARMOST_SHARED bool loses_tie(const EncodedQuery& query, uint64_t id, const Neighbor& worst) {
  return query.weight == 0 && id > worst.id;
}

}  // namespace nearmost
