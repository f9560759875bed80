// Clusters' sums in wide fixed point, and the centres that follow from them.
//
// Integers add in any order and cancel exactly. So the sums are the same on every run, and those
// kept up as rows come and go are the very ones that a fresh start would give.
#pragma once

#include <cmath>

#include "backends/assignment.hpp"
#include "backends/inspection.hpp"

namespace nearmost {

/// The rows' weights, by number, scaled so that none is above 1.
struct Weights {
  const double* values = nullptr;  ///< null if all are 1
  double scale = 1;
  /// Under cosine. A zero row has no direction to give a centre, and weighs nothing.
  const RowTerms* units = nullptr;

  NEARMOST_SHARED double of(int64_t number) const {
    if (units != nullptr && units[number].weight == 0) return 0;
    return values != nullptr ? values[number] * scale : 1;
  }

  /// What brings the row to unit length, or 1.
  NEARMOST_SHARED double unit_of(int64_t number) const {
    return units != nullptr ? smaller(units[number].weight, double{kLargestDouble}) : 1;
  }
};

/// A value times `scale` is below `radix` times `one`. Its nearest multiple of `one` goes to the
/// first *limb*, and the rest, times `radix`, on to the next. Limbs never carry: each has room for
/// every row's digit.
struct FixedPoint {
  static constexpr int kMostDigitBits = 50;

  int limbs = 1;
  double radix = 1;
  double inverse_radix = 1;
  double one = 1;  ///< large for large values, so that scaling them lets no small one underflow
  double scale = 1;

  NEARMOST_SHARED int64_t take_digit(double& rest) const {
    // Adding this rounds to a digit, and leaves that digit in the sum's low bits.
    const double rounder = 0x1.8p52 * one;
    const double shifted = rest + rounder;
    rest = (rest - (shifted - rounder)) * radix;
    return from_bits<int64_t>(shifted) - from_bits<int64_t>(rounder);
  }
};

/// An unevaluated sum of two numbers, of which `low` is what rounding took from `high`.
struct WideSum {
  double high = 0;
  double low = 0;

  NEARMOST_SHARED void add(double value) {
    const double sum = high + value;
    const double part = sum - high;
    low += (high - (sum - part)) + (value - part);
    high = sum;
  }

  /// So close to correctly rounded that the mean of equal values is that value. `inverse` is about
  /// that of the divisor.
  NEARMOST_SHARED double over(const WideSum& divisor, double inverse) const {
    const double quotient = (high + low) * inverse;
    return quotient +
           (fma(-quotient, divisor.high, high) + (low - quotient * divisor.low)) * inverse;
  }
};

/// [copy][centre number][limb][width + 1]. The last column is the cluster's weight. Threads that
/// add to different copies do not wait for each other.
struct ClusterSums {
  FixedPoint format;
  int64_t clusters = 0;
  int64_t width = 0;
  int copies = 1;
  int64_t* digits = nullptr;

  NEARMOST_SHARED int64_t limb_stride() const { return width + 1; }
  NEARMOST_SHARED int64_t size() const { return copies * clusters * format.limbs * limb_stride(); }

  NEARMOST_SHARED int64_t* of(int64_t cluster, int64_t copy = 0) const {
    return digits + (copy * clusters + cluster) * format.limbs * limb_stride();
  }

  /// `size` is what a digit of the first limb is worth.
  NEARMOST_SHARED WideSum read(int64_t cluster, int64_t column, double size) const {
    constexpr int64_t kLowBits = 0x7FF;  // without these, a limb fits float64
    WideSum sum;
    for (int limb = 0; limb < format.limbs; ++limb, size *= format.inverse_radix) {
      const int64_t* digit = of(cluster) + limb * limb_stride() + column;
      int64_t total = *digit;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
      for (int copy = 1; copy < copies; ++copy) total += digit[copy * (of(0, 1) - of(0))];
      sum.add(static_cast<double>(total & ~kLowBits) * size);
      sum.add(static_cast<double>(total & kLowBits) * size);
    }
    return sum;
  }
};

/// Brings the sums up to date with the labels.
struct Tally {
  Points rows;
  Weights weights;
  int64_t k = 0;
  const int64_t* labels = nullptr;
  int32_t* counted = nullptr;  ///< by row number: the label under which it is summed, or -1
  ClusterSums sums;

  /// A value as its first limb takes it.
  NEARMOST_SHARED double term(double value, double weight, double unit) const {
#ifdef __CUDA_ARCH__
    // Two kernels take terms, and must get the same digits: neither may fuse this product.
    return __dmul_rn(value * unit * sums.format.scale, weight);
#else
    return value * unit * sums.format.scale * weight;
#endif
  }

  NEARMOST_SHARED double weight_term(double weight) const {
    return weight * sums.format.radix * sums.format.one;
  }
};

/// A whole `movement` is a problem's tolerance.
inline constexpr uint64_t kWholeMovement = uint64_t{1} << 31U;

/// A centre's share of the tolerance, as an integer, so that the shares add up in any order.
NEARMOST_SHARED uint64_t movement_of(double squared_shift, double tolerance) {
  if (!(squared_shift < tolerance)) return 2 * kWholeMovement;
  return static_cast<uint64_t>(ceil(squared_shift / tolerance * kWholeMovement));
}

/// The shift of a centre whose cluster is empty, and which stays where it is.
inline constexpr float kEmptyShift = -1;

/// Writes centres, of unit length under cosine: the clusters' means, or else copies of rows.
///
/// A crew shares a centre. Each member takes every `crew.size()`-th column, and `crew.sum` and
/// `crew.most` give every member the result.
struct CentreUpdate {
  Points centres;
  ClusterSums sums{};
  /// By problem: of the squared shifts' sum, in frame units. If negative, the problem is over.
  const double* tolerances = nullptr;
  float* shifts = nullptr;  ///< by centre number: at least how far it moved, in frame units
  Census* census = nullptr;

  Matrix rows{};
  const int64_t* sources = nullptr;  ///< by centre number: the row to copy, or -1

  /// Returns the centre's part of its problem's census.
  template <class Centre, class Crew>
  NEARMOST_SHARED Census move(int64_t number, const Crew& crew) const {
    const int64_t problem = number / centres.count;
    if (tolerances[problem] < 0) return {};
    // A centre that takes no part repeats the first, and so loses every tie.
    const bool is_spare = number % centres.count >= centres.live_in(problem);
    const int64_t cluster = is_spare ? centres.number(problem, 0) : number;
    const WideSum weight = sums.read(cluster, sums.width, 1);
    const double inverse = 1 / (weight.high + weight.low);
    const bool is_empty = !(inverse <= kLargestDouble);
    const double rescale = sums.format.radix / sums.format.scale;
    const auto mean = [&](int64_t column) {
      return sums.read(cluster, column, sums.format.one).over(weight, inverse) * rescale;
    };
    const Change change = is_empty ? Change{} : write<Centre>(number, crew, mean, false);
    // Under cosine, both centres are of unit length only to within their rounding.
    const Frame& frame = centres.frames[problem];
    const double rounding = frame.metric == Metric::cosine ? 0x1p-22 * frame.unit : 0;
    const float shift = static_cast<float>(sqrt(change.squared) + rounding) * kUp + kLeastRadius;
    if (crew.member() == 0)
      shifts[number] = is_empty || is_spare ? kEmptyShift : (change.is_any ? shift : 0);
    if (!change.is_any || is_spare) return {.empty = is_empty || is_spare ? 1U : 0U};
    // Labels can change for ever among centres that cosine cannot tell apart.
    const bool is_noise = frame.metric == Metric::cosine &&
                          change.squared < noise_of(frame) * frame.unit * frame.unit;
    return {is_noise ? 0 : movement_of(change.squared, tolerances[problem]),
            from_bits<uint32_t>(shift)};
  }

  template <class Row, class Crew>
  NEARMOST_SHARED void copy(int64_t number, const Crew& crew) const {
    if (sources[number] < 0) return;
    const Row* row = rows.row<Row>(sources[number]);
    write<RealFor<Row>>(
        number, crew, [&](int64_t column) -> double { return value_of(row[column]); }, true);
  }

 private:
  struct Change {
    double squared = 0;
    bool is_any = false;
  };

  /// Under cosine a zero vector leaves the centre as it was, or if it `is_new` gives the first
  /// axis.
  template <class Centre, class Crew, class Value>
  NEARMOST_SHARED Change write(int64_t number, const Crew& crew, Value value, bool is_new) const {
    const Frame frame = centres.frames[number / centres.count];
    const auto for_each_column = [&](auto visit) {
      for (int64_t column = crew.member(); column < frame.width; column += crew.size())
        visit(column);
    };
    double peak = 1;
    double norm = 1;
    if (frame.metric == Metric::cosine) {
      peak = norm = 0;
      for_each_column([&](int64_t column) { peak = larger(peak, fabs(value(column))); });
      peak = crew.most(peak);
      if (peak == 0 && !is_new) return {};
      for_each_column([&](int64_t column) {
        const double share = value(column) / peak;
        norm += share * share;
      });
      norm = sqrt(crew.sum(norm));
    }
    double squared = 0;
    int changes = 0;
    for_each_column([&](int64_t column) {
      auto& held = centres.values.at<Centre>(number, column);
      double exact = value(column);
      if (frame.metric == Metric::cosine) exact = peak == 0 ? column == 0 : exact / peak / norm;
      const auto next = static_cast<Centre>(exact);
      const double step = is_new ? 0 : (static_cast<double>(next) - held) * frame.unit;
      squared += step * step;
      // A GPU stalls on a store to a place that it is still reading.
      if (!is_new && next == held) return;
      changes = 1;
      held = next;
    });
    return {crew.sum(squared), crew.most(changes) != 0};
  }
};

}  // namespace nearmost
