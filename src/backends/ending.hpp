// How a tile's sums become entries of a distance matrix.
#pragma once

#include <cmath>
#include <type_traits>

#include "core/portable.hpp"

namespace nearmost {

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
      return sum == 0 ? 0 : (sum >= totals ? 1 : smaller(2 * sum / (totals + sum), Real{1}));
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

}  // namespace nearmost
