// How a distance matrix is computed: a pure function of the metric, the shapes and the values'
// range.
#include "ops/route.hpp"

#include <algorithm>
#include <cmath>

namespace nearmost {
namespace {

using Form = Ending::Kind;

// The accuracy that is promised, less a little for the last roundings.
constexpr double kFloat32Accuracy = 0.95e-5;
constexpr double kFloat64Accuracy = 0.95e-12;
// Half-precision products are within about 2^-10. Measuring what is below this keeps equal rows at
// 0.
constexpr double kMixedDoubt = 0x1p-9;

/// Whether no square of a difference, nor a sum of them, can leave the type's range. Values that
/// differ do so by at least their last digit.
bool is_moderate(const Range& range, bool in_float64) {
  return in_float64 ? range.largest < 0x1p400 && range.smallest > 0x1p-400
                    : range.largest < 0x1p45 && range.smallest > 0x1p-38;
}

/// |a|^2 + |b|^2 - 2 a b has an error of `product_error` times the first two terms. Where that
/// could be more than the accuracy allows of the result, the entry is a doubt.
Route euclidean_route(const RouteQuestion& question, bool float64_sums) {
  const bool is_root = question.formula.metric == Metric::euclidean;
  const Form form = is_root ? Form::root : Form::linear;
  const Method differences{
      .step = Step::squares, .float64_sums = float64_sums, .ending = {.kind = form}};
  if (question.centre == nullptr) return {differences, {}};

  const double allowed =
      (question.float64_entries ? kFloat64Accuracy : kFloat32Accuracy) * (is_root ? 2 : 1);
  const double share =
      question.is_mixed ? kMixedDoubt : product_error(question.width, float64_sums) / allowed;
  return {Method{.float64_sums = float64_sums,
                 .half_products = question.is_mixed,
                 .centre = question.centre,
                 .ending = {.kind = form,
                            .of_sum = -2,
                            .of_totals = 1,
                            .has_doubts = true,
                            .doubt_share = share,
                            .doubt_floor = 0}},
          differences};
}

/// The accuracy is absolute, so only entries that may be 0 are doubts.
Route cosine_route(const RouteQuestion& question) {
  const bool float64_sums = question.float64_entries;
  const double floor =
      question.is_mixed ? kMixedDoubt : 2 * (float64_sums ? kFloat64Accuracy : kFloat32Accuracy);
  return {Method{.float64_sums = float64_sums,
                 .half_products = question.is_mixed,
                 .is_weighted = true,
                 .ending = {.of_sum = -1,
                            .constant = 1,
                            .has_doubts = true,
                            .doubt_floor = floor,
                            .ceiling = 2}},
          Method{.step = Step::squares,
                 .float64_sums = float64_sums,
                 .is_weighted = true,
                 .ending = {.of_sum = 0.5, .of_totals = 1, .ceiling = 2}}};
}

/// A sum that is not finite may have overflowed on the way, and a tiny one's terms may have
/// underflowed. Both are doubts.
Route dot_route(const RouteQuestion& question) {
  const double tiny =
      static_cast<double>(question.width) * (question.float64_entries ? 0x1p-1022 : 0x1p-126);
  const Method first{.float64_sums = question.float64_entries,
                     .half_products = question.is_mixed,
                     .ending = {.of_sum = -question.sign, .has_doubts = true, .doubt_size = tiny}};
  if (question.float64_entries) return {first, {}};
  return {first, Method{.float64_sums = true, .ending = {.of_sum = -question.sign}}};
}

/// The unit takes the greatest possible difference to where its power cannot overflow. A sum so
/// small that terms may have underflowed, or that logarithms lose digits, is a doubt.
Route minkowski_route(const RouteQuestion& question) {
  const double p = question.formula.p;
  const int greatest = question.range.largest > 0 ? std::ilogb(question.range.largest) + 2 : 0;
  const int power = static_cast<int>(std::min(80 / p, 4.0)) - greatest;
  const auto method = [&](bool float64_sums) {
    const double floor =
        std::exp2(float64_sums ? -std::min(900.0, 200 * p) : -std::min(85.0, 16 * p));
    return Method{.step = Step::power,
                  .float64_sums = float64_sums,
                  .p = std::min(p, 1e30),
                  .unit = std::ldexp(1.0, power),
                  .ending = {.kind = Form::power_root,
                             .of_sum = std::ldexp(1.0, -power),
                             .exponent = 1 / p,
                             .has_doubts = true,
                             .doubt_floor = floor}};
  };
  if (question.float64_entries) return {method(true), {}};
  return {method(false), method(true)};
}

}  // namespace

Route route_for(const RouteQuestion& question, const Traits& traits) {
  const Metric metric = question.formula.metric;
  const bool is_float64 = question.float64_entries;
  const auto plain = [](Step step, bool float64_sums, Form form = Form::linear) {
    return Route{Method{.step = step, .float64_sums = float64_sums, .ending = {.kind = form}}, {}};
  };
  // These can only overflow where the result does, and underflow where a device drops tiny numbers.
  const bool is_wide =
      is_float64 || (!traits.has_exact_float32 && question.range.smallest < 0x1p-100);
  if (metric == Metric::manhattan) return plain(Step::absolute, is_wide);
  if (metric == Metric::chebyshev) return plain(Step::largest, is_wide);
  if (metric == Metric::hamming) return plain(Step::unequal, is_float64);
  if (is_bit_metric(metric))
    return plain(Step::bits, false, metric == Metric::bit_jaccard ? Form::ratio : Form::linear);
  if (metric == Metric::dot) return dot_route(question);

  if (!is_moderate(question.range, true)) return {};
  const bool float64_sums = is_float64 || !is_moderate(question.range, false);
  if (metric == Metric::jaccard) return plain(Step::absolute, float64_sums, Form::ratio);
  if (metric == Metric::cosine) return cosine_route(question);
  if (metric == Metric::minkowski) return minkowski_route(question);
  return euclidean_route(question, float64_sums);
}

bool is_ordinary(const Range& range, Metric metric) {
  return metric != Metric::minkowski && is_moderate(range, false);
}

bool suits_pairs(Metric metric, int64_t fewer_rows, int64_t width, const Traits& traits) {
  if (width > traits.widest_tile) return true;
  if (is_bit_metric(metric)) return fewer_rows <= traits.few_bit_rows;
  return fewer_rows <= traits.few_rows && metric != Metric::minkowski;
}

double search_cost(Metric metric) {
  if (is_product_metric(metric)) return 1;
  return metric == Metric::minkowski ? 256 : 8;
}

double seconds_per_pair(Metric metric, int64_t width, const Traits& traits) {
  const double slowdown = std::max(search_cost(metric), 32.0);
  return static_cast<double>(width + kPairColumns) * slowdown / traits.sieve_rate;
}

}  // namespace nearmost
