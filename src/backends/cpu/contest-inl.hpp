// Measuring one problem's rows against its centres. Included once per Highway target.
#include "backends/cpu/queue.hpp"

#if defined(NEARMOST_CPU_CONTEST_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARMOST_CPU_CONTEST_INL
#undef NEARMOST_CPU_CONTEST_INL
#else
#define NEARMOST_CPU_CONTEST_INL
#endif

#include <hwy/highway.h>

#include "backends/cpu/pair-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

template <class Value>
class Referee {
 public:
  Referee(const Assignment& assignment, int64_t problem)
      : assignment_(assignment),
        problem_(problem),
        frame_(assignment.rows.frames[problem]),
        reader_(assignment.rows.values),
        meter_(assignment.formula, assignment.rows.values.width, assignment.is_float64()) {}
  Referee(const Referee&) = delete;
  Referee& operator=(const Referee&) = delete;
  ~Referee() { add_to(assignment_.census[problem_].measured, measured_); }

  HWY_INLINE void prefetch(int64_t row) const {
    reader_.prefetch(assignment_.rows.number(problem_, row));
  }

  /// Valid until the next read.
  HWY_INLINE const Value* read(int64_t row) {
    return reader_.read(assignment_.rows.number(problem_, row));
  }

  HWY_INLINE double distance(const Value* row, int64_t centre) {
    const Points& centres = assignment_.centres;
    const auto* values = centres.values.row<Value>(centres.number(problem_, centre));
    return meter_.distance(meter_.sums(row, values), row, values);
  }

  void measure_all(int64_t row) { measure(row, read(row), all_centres()); }

  /// Measures only if rough euclidean distances do not decide.
  HWY_INLINE void compare_all(int64_t row) { compare(row, read(row), all_centres()); }

  /// Records the label, if the two least rough sums prove it.
  HWY_INLINE bool decides(int64_t row, uint32_t label, Value least, Value second,
                          float unmeasured = kFloatInfinity) const {
    Gaps gaps = rough_gaps(least, second);
    gaps.lower = std::min(gaps.lower, unmeasured);
    if (gaps.is_decided())
      assignment_.record(assignment_.rows.number(problem_, row), {label, gaps});
    return gaps.is_decided();
  }

  void measure_field(int64_t row, const PointTerms& terms, const Field& field, float bar) {
    const auto rivals = [&](auto visit)
                            HWY_ATTR { return for_each_rival(field, terms, bar, visit); };
    is_euclidean(frame_.metric) ? compare(row, read(row), rivals) : measure(row, read(row), rivals);
  }

 private:
  /// Like `for_each_rival`, it visits centres and returns a lower bound on the gaps to the rest.
  HWY_INLINE auto all_centres() const {
    return [count = assignment_.centres.live_in(problem_)](auto visit) HWY_ATTR {
      for (uint32_t centre = 0; centre < count; ++centre) visit(centre);
      return kFloatInfinity;
    };
  }

  template <class Rivals>
  HWY_INLINE void compare(int64_t row, const Value* values, Rivals rivals) {
    const Points& centres = assignment_.centres;
    const auto* first = centres.values.row<Value>(centres.number(problem_, 0));
    const int64_t stride = centres.values.stride;
    const int64_t width = frame_.width;
    Value least = std::numeric_limits<Value>::infinity();
    Value second = least;
    uint32_t label = 0;
    const float unmeasured = rivals([&](uint32_t centre) HWY_ATTR {
      const Value sum = rough_squares(values, first + centre * stride, width);
      label += (centre - label) * static_cast<uint32_t>(sum < least);
      second = std::min(second, std::max(least, sum));
      least = std::min(least, sum);
    });
    if (HWY_UNLIKELY(!decides(row, label, least, second, unmeasured))) measure(row, values, rivals);
  }

  /// From the two least sums. Underflow moves each term by less than the least normal number, and a
  /// sum that overflowed is at least the largest.
  HWY_INLINE Gaps rough_gaps(Value least, Value second) const {
    using Limits = std::numeric_limits<Value>;
    const double floor = static_cast<double>(frame_.width) * Limits::min();
    const double error = sum_error(frame_.width);
    const double upper = std::sqrt(least + floor) * frame_.unit * (1 + error);
    const double lower = std::sqrt(std::max(std::min(second, Limits::max()) - floor, 0.0)) *
                         frame_.unit * (1 - error);
    return {static_cast<float>(upper < kWildRadius ? upper : kInfinity) + kLeastRadius,
            static_cast<float>(std::min<double>(lower, kWildRadius)) - kLeastRadius};
  }

  template <class Rivals>
  void measure(int64_t row, const Value* values, Rivals rivals) {
    Contest contest(frame_, assignment_.is_float64());
    const float unmeasured =
        rivals([&](uint32_t centre) HWY_ATTR { contest.offer(centre, distance(values, centre)); });
    assignment_.conclude(problem_, row, contest, unmeasured, add_to);
    measured_ += contest.measured();
  }

  const Assignment& assignment_;
  int64_t problem_;
  Frame frame_;
  RowReader<Value> reader_;
  PairMeter<Value, Value> meter_;
  uint64_t measured_ = 0;
};

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
