// A block of a distance matrix, as the tile kernels see it.
#pragma once

#include <cmath>

#include "backends/encoding.hpp"
#include "core/distance.hpp"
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
    lower(extent->smallest_bits, from_bits<uint64_t>(facts.smallest));
    lower(extent->largest_bits_inverted, ~from_bits<uint64_t>(facts.largest));
    if (terms == nullptr) return;
    if (metric != Metric::cosine) {
      terms[row] = {1, is_euclidean(metric) ? facts.squares : facts.sum};
    } else {
      // Half the squared distance from a zero row to a unit one is 1/2, and must come to 1.
      terms[row] = facts.squares > 0 ? RowTerms{1 / sqrt(facts.squares), 0} : RowTerms{0, 0.5};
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

/// What a tile accumulates over the columns of a pair.
enum class Step : uint8_t {
  product,   ///< a b
  squares,   ///< (a - b)^2
  absolute,  ///< |a - b|
  largest,   ///< the greatest |a - b|
  unequal,   ///< 1 where a and b differ
  power,     ///< |a - b|^p
  bits,      ///< the bits that differ
};

template <Step Kind>
using StepConstant = std::integral_constant<Step, Kind>;

/// Calls `visit` with the step as a constant, and a value of the type that it sums in.
template <class Visit>
auto with_step(Step step, bool float64_sums, Visit visit) {
  const auto in_floats = [&](auto kind) {
    return float64_sums ? visit(kind, double{}) : visit(kind, float{});
  };
  switch (step) {
    case Step::product:
      return in_floats(StepConstant<Step::product>());
    case Step::squares:
      return in_floats(StepConstant<Step::squares>());
    case Step::absolute:
      return in_floats(StepConstant<Step::absolute>());
    case Step::largest:
      return in_floats(StepConstant<Step::largest>());
    case Step::unequal:
      return in_floats(StepConstant<Step::unequal>());
    case Step::power:
      return in_floats(StepConstant<Step::power>());
    default:
      return visit(StepConstant<Step::bits>(), uint32_t{});
  }
}

/// How a pair's sum and its rows' totals become its entry. An entry that cannot be trusted is a
/// *doubt*: it is written as NaN, counted, and computed again another way.
struct Ending {
  enum class Kind : uint8_t {
    linear,      ///< of_sum * sum + of_totals * totals + constant
    root,        ///< the square root of that
    ratio,       ///< 2 sum / (totals + sum), which is 1 - sum(min) / sum(max) with no cancellation
    power_root,  ///< of_sum * sum^exponent
  };

  Kind kind = Kind::linear;
  double of_sum = 1;
  double of_totals = 0;
  double constant = 0;
  double exponent = 1;
  /// If set, a linear part (for power_root, a sum) is a doubt if it is not finite or is below
  /// `doubt_share * totals + doubt_floor`.
  bool has_doubts = false;
  double doubt_share = 0;
  double doubt_floor = -kInfinity;
  double doubt_size = 0;  ///< and so is one that is smaller than this, but not 0
  double ceiling = kInfinity;

  /// Calls `visit` with the kind as a constant.
  template <class Visit>
  NEARMOST_SHARED auto with_kind(Visit visit) const {
    if (kind == Kind::root) return visit(std::integral_constant<Kind, Kind::root>());
    if (kind == Kind::ratio) return visit(std::integral_constant<Kind, Kind::ratio>());
    if (kind == Kind::power_root) return visit(std::integral_constant<Kind, Kind::power_root>());
    return visit(std::integral_constant<Kind, Kind::linear>());
  }
};

struct Side {
  Matrix rows;
  const RowTerms* terms = nullptr;

  NEARMOST_SHARED RowTerms terms_of(int64_t row) const {
    return terms != nullptr ? terms[row] : RowTerms{1, 0};
  }

  Side slice(int64_t first, int64_t count) const {
    return {rows.slice(first, count), terms != nullptr ? terms + first : nullptr};
  }
};

/// For 0 and normal numbers. A GPU's own square root branches for the others, and so cannot overlap
/// with the next; this is its usual case alone.
template <class Real>
NEARMOST_SHARED Real root_of(Real square) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) {
    const float inverse = rsqrtf(fmaxf(square, 0x1p-126F));
    const float root = square * inverse;
    return fmaf(fmaf(-root, root, square), 0.5F * inverse, root);
  }
#endif
  return std::sqrt(square);
}

/// An Ending in the type of the sums, small enough to stay in registers.
template <Ending::Kind Form, class Real>
class Ender {
 public:
  NEARMOST_SHARED explicit Ender(const Ending& ending)
      : wide_of_sum_(ending.of_sum),
        of_sum_(ending.of_sum),
        of_totals_(ending.of_totals),
        constant_(ending.constant),
        exponent_(ending.exponent),
        doubt_share_(ending.doubt_share),
        doubt_floor_(ending.doubt_floor),
        doubt_size_(ending.doubt_size),
        ceiling_(ending.ceiling),
        trusts_all_(!ending.has_doubts) {}

  NEARMOST_SHARED Real operator()(Real sum, Real totals) const {
    using Kind = Ending::Kind;
    if constexpr (Form == Kind::ratio)
      return sum == 0 ? 0 : (sum >= totals ? 1 : 2 * sum / (totals + sum));
    const Real part =
        Form == Kind::power_root ? sum : of_sum_ * sum + (of_totals_ * totals + constant_);
    bool is_trusted =
        (part >= doubt_share_ * totals + doubt_floor_) & (std::fabs(part) < Real(kInfinity));
    Real entry = part;
    if constexpr (Form == Kind::linear) {
      is_trusted &= (std::fabs(part) >= doubt_size_) | (part == 0);
      entry = part > ceiling_ ? ceiling_ : part;
    }
    if constexpr (Form == Kind::root) entry = root_of(part);
    if constexpr (Form == Kind::power_root) entry = Real(wide_of_sum_ * std::pow(sum, exponent_));
    return (is_trusted | trusts_all_) ? entry : Real(kNotANumber);
  }

 private:
  double wide_of_sum_;
  Real of_sum_;
  Real of_totals_;
  Real constant_;
  Real exponent_;
  Real doubt_share_;
  Real doubt_floor_;
  Real doubt_size_;
  Real ceiling_;
  bool trusts_all_;
};

/// Rows are loaded as (weight * row - centre) * unit.
///
/// A float32 sum must be within 165 * 2^-24 of the sum of its terms' magnitudes, so a back end adds
/// in short chains, and takes float64 for rows too wide for that. A product whose ending cancels
/// (`of_totals` is not 0) must keep to `product_error`.
struct Method {
  Step step = Step::product;
  bool float64_sums = false;
  bool half_products = false;  ///< allows them
  bool is_weighted = false;    ///< else every weight is 1
  double p = 0;
  const double* centre = nullptr;  ///< padded to kColumnPadding
  double unit = 1;
  Ending ending;

  NEARMOST_SHARED bool is_plain() const { return !is_weighted && centre == nullptr && unit == 1; }

  NEARMOST_SHARED double weight_of(const Side& side, int64_t row) const {
    return is_weighted ? side.terms[row].weight : 1;
  }
};

/// Relative to the product of the two rows' norms. In float64 it covers those norms' own error.
inline double product_error(int64_t width, bool float64_sums) {
  const auto columns = static_cast<double>(width);
  return float64_sums ? (1200 + columns / 100) * 0x1p-53 : (48 + fmin(columns / 256, 32)) * 0x1p-24;
}

struct Rectangle {
  int64_t row;
  int64_t column;
  int64_t rows;
  int64_t columns;
};

/// A back end may take this much scratch for each side of a block, for a float32-sized copy.
inline constexpr int64_t kSideBytes = int64_t{80} << 20;

/// Entry (i, j) is of row i of `a` and row j of `b`. Tiles have kTileRows rows and columns.
struct Pairs {
  Side a;
  Side b;
  void* entries = nullptr;
  int64_t stride = 0;
  bool float64_entries = false;
  /// Tiles wholly below the diagonal, which is where j - i is this, are left out.
  int64_t diagonal = INT64_MIN / 2;
  uint32_t* doubts = nullptr;  ///< by tile; may be null
  /// A tile with more doubts than this is computed again as a tile, and the others pair by pair.
  uint32_t most_doubts = ~0U;

  NEARMOST_SHARED int64_t tile_rows() const { return divide_up(a.rows.count, kTileRows); }
  NEARMOST_SHARED int64_t tile_columns() const { return divide_up(b.rows.count, kTileRows); }

  NEARMOST_SHARED bool is_wanted(int64_t tile_row, int64_t tile_column) const {
    return (tile_column - tile_row + 1) * kTileRows > diagonal + 1;
  }

  NEARMOST_SHARED uint32_t& doubts_in(int64_t tile_row, int64_t tile_column) const {
    return doubts[tile_row * tile_columns() + tile_column];
  }

  NEARMOST_SHARED bool has_few_doubts(int64_t tile) const {
    return doubts[tile] != 0 && doubts[tile] <= most_doubts;
  }

  NEARMOST_SHARED double read(int64_t i, int64_t j) const {
    if (float64_entries) return static_cast<const double*>(entries)[i * stride + j];
    return static_cast<const float*>(entries)[i * stride + j];
  }

  template <class Real>
  NEARMOST_SHARED void write(int64_t i, int64_t j, Real entry) const {
    if (float64_entries) {
      static_cast<double*>(entries)[i * stride + j] = entry;
    } else {
      static_cast<float*>(entries)[i * stride + j] = static_cast<float>(entry);
    }
  }
};

/// What `measure_pairs` writes. A distance of NaN means a value that is not finite, which only a
/// matrix product lets in; its plain sum is then the answer.
NEARMOST_SHARED double entry_of(Metric metric, const Sums& sums, double distance, double sign) {
  return sign * (distance == distance ? distance : finish(metric, sums)) + 0.0;
}

/// Which tiles or pairs of a block a primitive takes.
enum class Scope : uint8_t { all, doubted };

}  // namespace nearmost
