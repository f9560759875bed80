// How k-means will run: pure functions of its shapes and of the device's model.
#include "cluster/plan.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace nearmost {
namespace {

// Up to this many centres, measuring them all takes less time than reading a row from memory twice.
constexpr int64_t kFewCentres = 3;
// With no codes to reuse, the rough kernel wins up to this many times more centres.
constexpr int64_t kOnePassGain = 2;
// How much slower than the sieve's the other kernels' terms are.
constexpr double kNarrowSlowdown = 16;
constexpr double kMeasuringSlowdown = 128;

// A pool with more rows for each centre judges trials better.
constexpr int64_t kPoolRowsPerCentre = 64;
constexpr int64_t kSmallestPool = 1024;
// Past this many centres a pool has few rows near any trial, and each step is kept short instead.
constexpr int64_t kMostThoroughCentres = 2048;
constexpr PoolPlan kQuickPool{2048, 3};

std::optional<Assigning> kernel_for(Path asked, bool is_one_pass, const Points& rows, int64_t k,
                                    Metric metric, const Traits& traits) {
  const int64_t width = rows.values.width;
  if (asked == Path::exhaustive || width > kWidestEncoded) return Assigning::exhaustive;
  if (asked == Path::sieve) return Assigning::sieve;
  if (width <= kWidestNarrow) return Assigning::narrow;
  const bool reuses_codes = !is_one_pass && asked != Path::direct;
  if (is_euclidean(metric) && k <= traits.rough_centres * (reuses_codes ? 1 : kOnePassGain))
    return Assigning::rough;
  if (asked == Path::direct) return std::nullopt;
  const double terms = static_cast<double>(rows.values.count) * static_cast<double>(k * width);
  const bool is_small = k <= kTileRows && terms <= static_cast<double>(traits.small_job) / 2;
  // The sieve pads each problem to a tile of rows and one of centres.
  const bool is_mostly_padding = rows.count * k <= 4 * int64_t{kTileRows};
  return k <= kFewCentres || is_small || is_mostly_padding ? Assigning::exhaustive
                                                           : Assigning::sieve;
}

}  // namespace

Path AssignPlan::path() const {
  if (kernel == Assigning::sieve) return Path::sieve;
  return kernel == Assigning::exhaustive ? Path::exhaustive : Path::direct;
}

AssignPlan plan_assignment(Path asked, bool is_one_pass, const Points& rows, int64_t k,
                           Metric metric, const Traits& traits) {
  AssignPlan plan{kernel_for(asked, is_one_pass, rows, k, metric, traits),
                  static_cast<double>(k * (rows.values.width + kPairColumns)) / traits.sieve_rate};
  if (plan.path() == Path::direct) plan.row_seconds *= kNarrowSlowdown;
  if (plan.path() == Path::exhaustive) plan.row_seconds *= kMeasuringSlowdown;
  return plan;
}

PoolPlan plan_pool(int64_t rows, int64_t k) {
  if (k > kMostThoroughCentres) return kQuickPool;
  const int64_t wanted = std::clamp<int64_t>(kPoolRowsPerCentre * k, kSmallestPool, kLargestPool);
  const auto trials = static_cast<int>(2 + std::log(k));
  static_assert(kMostTrials >= 2 + std::bit_width<uint64_t>(kMostThoroughCentres) * 7 / 10);
  return {static_cast<int>(round_up(std::min(wanted, 2 * rows + 2 * kPoolStep), kPoolStep)),
          trials};
}

FixedPoint fixed_point_for(const Dataset& data) {
  // Below these, float64 cannot scale a value or hold what is left of it.
  constexpr int kLargestScalePower = 1022;
  constexpr int kMostBits = 1124;
  constexpr int kLargestOnePower = 958;
  // A unit row's values are kept down to this, which is far less than a centre's rounding.
  constexpr Range kUnitRows{0x1p-12, 1};
  constexpr int kProductBits = 8;  // beyond a value's own, for its product with a weight

  const int digit_bits =
      std::min<int>(FixedPoint::kMostDigitBits, 62 - std::bit_width<uint64_t>(data.rows.count));
  const Range range =
      data.formula.metric == Metric::cosine || data.range.largest == 0 ? kUnitRows : data.range;
  const int top = std::max(std::ilogb(range.largest) + 1, digit_bits - kLargestScalePower);
  int bits = top - std::ilogb(range.smallest) + (data.centre_type() == DType::float64 ? 52 : 23);
  if (data.is_weighted) bits += kProductBits - std::ilogb(std::max(data.least_weight, 0x1p-1074));
  const int one = std::clamp(top, 0, kLargestOnePower);
  return {static_cast<int>(divide_up(std::min(bits, kMostBits + one), digit_bits)),
          std::ldexp(1.0, digit_bits), std::ldexp(1.0, -digit_bits), std::ldexp(1.0, one),
          std::ldexp(1.0, digit_bits - top + one)};
}

}  // namespace nearmost
