// Rows and centres as encoded points, and the bounds by which centres are ruled out, each with its
// proof. The notation is that of bounds.hpp.
#pragma once

#include <cmath>

#include "backends/bounds.hpp"
#include "core/distance.hpp"
#include "core/matrix.hpp"

namespace nearmost {

enum class Assigning : uint8_t {
  sieve,   ///< int8 products give leads, which are measured if there are several
  narrow,  ///< float32 differences, with a row in registers
  rough,   ///< differences in the rows' own precision, pair by pair; see `Traits::rough_centres`
  exhaustive,  ///< every centre is measured
};

inline constexpr int kWidestNarrow = 16;

/// The columns of a placed centre on the narrow path, with zeros past its width.
NEARMOST_SHARED constexpr int narrow_width(int64_t width) {
  return width <= 4 ? 4 : (width <= 8 ? 8 : kWidestNarrow);
}

template <class Visit>
void with_narrow_width(int64_t width, Visit visit) {
  if (narrow_width(width) == 4) return visit(std::integral_constant<int, 4>());
  if (narrow_width(width) == 8) return visit(std::integral_constant<int, 8>());
  visit(std::integral_constant<int, kWidestNarrow>());
}

struct alignas(16) PointTerms {
  float squared_norm;
  float radius;
  float scale;
  int32_t code_sum;
};

/// How far the error of a measured cosine distance can move its gap. Gaps that differ by less are
/// left to measuring, so that every path gives the same label.
NEARMOST_SHARED float blur_of(const Frame& frame) {
  if (frame.metric != Metric::cosine) return 0;
  return sqrtf(static_cast<float>(2 * noise_of(frame))) * static_cast<float>(frame.unit) * kUp;
}

NEARMOST_SHARED PointTerms make_terms(const RowSummary& summary, const Rounding& rounding,
                                      float scale, const Frame& frame) {
  const Slot slot = make_slot(summary, rounding, scale, frame.width, 0);
  return {slot.squared_norm, smaller(slot.radius + blur_of(frame), float{kWildRadius}), scale,
          rounding.code_sum};
}

/// A centre's own part of its scores.
struct alignas(8) Scoring {
  float bias;
  float scale;
};

/// The rows, or the centres, of a batch of problems that are equal in size. A point's *number*
/// counts through all problems; in its *place*, each problem is padded to whole tiles.
struct Points {
  Matrix values;  ///< by number
  int64_t problems = 1;
  int64_t count = 0;                      ///< in each problem
  const Frame* frames = nullptr;          ///< by problem
  const double* frame_centres = nullptr;  ///< the allocation that their centres are in
  const int32_t* live = nullptr;  ///< by problem: how many centres take part. Null means all
  int8_t* codes = nullptr;        ///< by place, in the back end's own layout
  PointTerms* terms = nullptr;    ///< by place
  Scoring* scorings = nullptr;    ///< by place; only centres have them
  float* placed = nullptr;        ///< by place; only centres on the narrow path have them
  /// By place, for centres in groups: where its code and its scoring are instead.
  const uint32_t* seats = nullptr;

  NEARMOST_SHARED int64_t padded_count() const { return round_up(count, kTileRows); }
  NEARMOST_SHARED int64_t number(int64_t problem, int64_t i) const { return problem * count + i; }
  NEARMOST_SHARED int64_t place(int64_t problem, int64_t i) const {
    return problem * padded_count() + i;
  }
  NEARMOST_SHARED int64_t live_in(int64_t problem) const {
    return live != nullptr ? live[problem] : count;
  }
};

/// Bounds on a row's gap to its own centre, and on its gap to every other.
struct alignas(8) Gaps {
  float upper;
  float lower;

  /// The margin keeps the two apart once they are rounded to float32. False for NaN.
  NEARMOST_SHARED bool is_decided() const { return upper * kUp < lower; }

  /// By the triangle inequality, a gap changes by at most its centre's shift.
  NEARMOST_SHARED Gaps after(float own_shift, float largest_shift) const {
    return {(upper + own_shift) * kUp, (lower - largest_shift) * kDown};
  }
};

/// Filled with this byte, Gaps say nothing.
inline constexpr uint8_t kUnknownGaps = 0x7F;

// ---- Scores ----
//
// With D = |x^ - c^|, the gap g of a row x and a centre c has D <= (g + r_x) + r_c. For any e > 0,
//     D^2 - (1 + 1/e) r_c^2 <= (1 + e) (g + r_x)^2.
// The left side is the pair's *score*. It needs no term that mixes the two radii, and is tightest
// where e = r_c / g. A score below zero counts as zero.

inline constexpr float kRadiusShare = 0.01F;
inline constexpr float kRadiusFactor = 1 + 1 / kRadiusShare;
/// Above every score of a live centre.
inline constexpr float kHighestBar = 0x1p125F;

NEARMOST_SHARED Scoring scoring_of(const PointTerms& centre, bool is_live) {
  if (!is_live) return {kFloatInfinity, 0};
  return {centre.squared_norm * kDown - centre.radius * centre.radius * (kRadiusFactor * kUp),
          centre.scale};
}

/// A row's own part of its scores, and of its *bar*: centres that score below it become leads.
struct Scorer {
  float factor;
  float offset;
  float allowance;

  NEARMOST_SHARED static Scorer of(const PointTerms& row, int64_t width) {
    // A row may be exact by luck, and its radius then says nothing of its centres'.
    const float usual = row.scale * row.scale * static_cast<float>(width) / 12;
    const float factor = -2 * row.scale;
    // Measuring moves a gap by about sqrt(2 / width) radii, and the proof then needs one more.
    const float radii = 1 + 8 / sqrtf(static_cast<float>(width));
    return {factor, row.squared_norm * kDown / factor,
            (104 + 52 * radii * radii) * larger(row.radius * row.radius, usual)};
  }

  NEARMOST_SHARED float score(int32_t product, Scoring centre) const {
    return (static_cast<float>(product) * centre.scale + offset) * factor + centre.bias;
  }

  /// About the score of a gap those radii beyond that of `least`. Any bar gives right answers: one
  /// that is too low only leaves the row undecided.
  NEARMOST_SHARED float bar_over(float least) const { return 1.03F * least + allowance; }
};

/// The first bar of a row whose nearest centre is within `upper`.
NEARMOST_SHARED float first_bar(const PointTerms& row, float upper) {
  const float reach = upper + 1.1F * row.radius;
  return smaller((1 + 1.1F * kRadiusShare) * reach * reach, kHighestBar);
}

NEARMOST_SHARED float least_gap(const PointTerms& row, float score) {
  return sqrtf(larger(score, 0.0F) * (kDown / (1 + kRadiusShare))) * kDown - row.radius * kUp;
}

/// A score whose least gap is at most this one, which is not negative.
NEARMOST_SHARED float score_within(const PointTerms& row, float gap) {
  const float reach = gap + row.radius;
  return smaller(reach * reach * (1 + kRadiusShare), float{kHighestBar});
}

/// The slack that lowered the score is added back, and as much again for its rounding.
NEARMOST_SHARED float greatest_gap(const PointTerms& row, const PointTerms& centre, float score) {
  const float squared = larger(score, 0.0F) + centre.radius * centre.radius * kRadiusFactor +
                        (row.squared_norm + centre.squared_norm) * (2 * kSlack);
  return (sqrtf(squared) * kUp + row.radius + centre.radius) * kUp;
}

/// Centres that scored below a row's bar. Bit b stands for `first + b / 2 * 8 + b % 2`, which are
/// those that one lane of a tensor core holds.
struct alignas(16) Lead {
  float score;  ///< the least among them
  uint32_t first;
  uint32_t bits;
  float floor;  ///< the least score of those whose bits are not set

  NEARMOST_SHARED uint32_t lowest() const {
    const int bit = count_bits((bits - 1) & ~bits);
    return first + bit / 2 * 8 + bit % 2;
  }
};

/// A row's leads, and a bound on all other centres.
struct Field {
  const Lead* leads;
  int64_t stride;
  int count;
  float floor;  ///< no centre outside the leads scores below it

  NEARMOST_SHARED Lead operator[](int i) const { return leads[i * stride]; }
};

struct Verdict {
  uint32_t label;
  Gaps gaps;
};

/// Judges by scores alone. `least` becomes the least of them.
NEARMOST_SHARED Verdict judge(const Field& field, const PointTerms& row, const PointTerms* centres,
                              float& least) {
  least = 0;
  if (field.count == 0) return {0, {kFloatInfinity, 0}};
  Lead best = field[0];
  float others = smaller(field.floor, best.floor);
  for (int i = 1; i < field.count; ++i) {
    const Lead lead = field[i];
    others = smaller(smaller(others, lead.floor), larger(lead.score, best.score));
    best = lead.score < best.score ? lead : best;
  }
  least = larger(best.score, 0.0F);
  if (count_bits(best.bits) > 1) others = best.score;
  return {best.lowest(),
          {greatest_gap(row, centres[best.lowest()], best.score), least_gap(row, others)}};
}

/// Visits the centres that are to be measured, and returns a lower bound on the gaps to the rest.
template <class Visit>
NEARMOST_SHARED float for_each_rival(const Field& field, const PointTerms& row, float bar,
                                     Visit visit) {
  float floor = field.floor;
  for (int i = 0; i < field.count; ++i) {
    Lead lead = field[i];
    floor = smaller(floor, lead.score >= bar ? lead.score : lead.floor);
    for (; lead.bits != 0 && lead.score < bar; lead.bits &= lead.bits - 1) visit(lead.lowest());
  }
  return least_gap(row, floor);
}

// ---- The narrow path ----

/// From the two least sums of squared differences between float32 copies. A centre is at most its
/// gap farther from the origin than the row, so the row's drift serves for both.
NEARMOST_SHARED Gaps narrow_gaps(float least, float second, float squared_norm, float blur) {
  const float error = sum_error(kWidestNarrow);
  const float drifts = 2 * drift_of(sqrtf(squared_norm)) + blur;
  return {sqrtf(least) * (1 + error) + drifts,
          sqrtf(smaller(second, kHighestBar)) * (1 - error) - drifts};
}

/// Writes a point's float32 copy, `stride` apart, and returns its squared norm. It is NaN for a
/// point that cannot be placed.
template <int Width, class T>
NEARMOST_SHARED float place_narrow(const Frame& frame, const T* values, float* placed, int stride) {
  double weight = 1;
  if (frame.metric == Metric::cosine) {
    double squares = 0;
    for (int column = 0; column < frame.width; ++column)
      squares += static_cast<double>(value_of(values[column])) * value_of(values[column]);
    weight = inverse_norm(squares, values, frame.width);
  }
  float squared_norm = 0;
  for (int column = 0; column < Width; ++column) {
    const auto value = static_cast<float>(
        column < frame.width
            ? (value_of(values[column]) * weight - frame.centre[column]) * frame.unit
            : 0);
    placed[column * stride] = value;
    squared_norm += value * value;
  }
  return squared_norm;
}

/// A centre that takes no part is infinitely far.
NEARMOST_SHARED void place_centre(const Points& centres, int64_t place) {
  const int64_t problem = place / centres.padded_count();
  const int64_t i = place % centres.padded_count();
  float placed[kWidestNarrow] = {kFloatInfinity};
  if (i < centres.live_in(problem)) {
    const Frame& frame = centres.frames[problem];
    const int64_t number = centres.number(problem, i);
    centres.values.dtype == DType::float64
        ? place_narrow<kWidestNarrow>(frame, centres.values.row<double>(number), placed, 1)
        : place_narrow<kWidestNarrow>(frame, centres.values.row<float>(number), placed, 1);
  }
  const int width = narrow_width(centres.values.width);
  for (int column = 0; column < width; ++column)
    centres.placed[place * width + column] = placed[column];
}

// ---- Measuring ----

/// The nearest of the centres measured so far, in the order of a search.
class Contest {
 public:
  NEARMOST_SHARED Contest(const Frame& frame, bool float64_result)
      : metric_(frame.metric),
        unit_(frame.unit),
        blur_(2 * blur_of(frame) + kLeastRadius),
        float64_result_(float64_result) {}

  NEARMOST_SHARED void offer(uint32_t centre, double distance) {
    const Neighbor offered{key_of(distance, float64_result_), centre};
    const bool wins = offered < best_;
    const uint64_t loser = wins ? best_.key : offered.key;
    second_key_ = loser < second_key_ ? loser : second_key_;
    best_ = wins ? offered : best_;
    ++measured_;
  }

  NEARMOST_SHARED int measured() const { return measured_; }
  NEARMOST_SHARED float upper() const { return gap_of(best_.distance() + 0x1p-1022) * kUp + blur_; }

  /// `unmeasured` is a lower bound on the gaps to the other centres.
  NEARMOST_SHARED Verdict verdict(float unmeasured) const {
    const double distance = smaller(Neighbor{second_key_, 0}.distance(), double{kLargestDouble});
    const float second = gap_of(distance - 0x1p-1022) * kDown;
    return {static_cast<uint32_t>(best_.id),
            {upper(), smaller(smaller(second - blur_, kWildRadius), unmeasured)}};
  }

 private:
  /// A zero row's gap under cosine is less than this says, but every centre ties for it.
  NEARMOST_SHARED float gap_of(double distance) const {
    if (metric_ == Metric::euclidean) return static_cast<float>(distance * unit_);
    return sqrtf(static_cast<float>(larger(2 * distance, 0.0) * unit_ * unit_));
  }

  Metric metric_;
  double unit_;
  float blur_;
  bool float64_result_;
  Neighbor best_ = Neighbor::none();
  uint64_t second_key_ = Neighbor::none().key;
  int measured_ = 0;
};

}  // namespace nearmost
