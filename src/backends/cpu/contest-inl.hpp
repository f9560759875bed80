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

  void measure_all(int64_t row) {
    const Value* values = read(row);
    Contest contest = start();
    for (int64_t centre = 0; centre < assignment_.centres.live_in(problem_); ++centre)
      contest.offer(centre, distance(values, centre));
    conclude(row, contest, kFloatInfinity);
  }

  void measure_field(int64_t row, const PointTerms& terms, const Field& field, float bar) {
    const Value* values = read(row);
    Contest contest = start();
    const float unmeasured = for_each_rival(field, terms, bar, [&](uint32_t centre) HWY_ATTR {
      contest.offer(centre, distance(values, centre));
    });
    conclude(row, contest, unmeasured);
  }

 private:
  void conclude(int64_t row, const Contest& contest, float unmeasured) {
    assignment_.conclude(problem_, row, contest, unmeasured, add_to);
    measured_ += contest.measured();
  }

  Contest start() const { return {assignment_.rows.frames[problem_], assignment_.is_float64()}; }

  const Assignment& assignment_;
  int64_t problem_;
  RowReader<Value> reader_;
  PairMeter<Value, Value> meter_;
  uint64_t measured_ = 0;
};

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
