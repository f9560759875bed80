// The canonical distance of one pair, summed in float64 in an order that depends on the width
// alone. Included once per Highway target.
#include <cstring>

#include "core/distance.hpp"

#if defined(NEARMOST_CPU_PAIR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARMOST_CPU_PAIR_INL
#undef NEARMOST_CPU_PAIR_INL
#else
#define NEARMOST_CPU_PAIR_INL
#endif

#include <hwy/highway.h>

#include "backends/cpu/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

/// `Sums` and `accumulate`, a vector at a time.
template <Metric Kind>
struct VectorSums {
  DoubleVector cross = hn::Zero(Doubles());
  DoubleVector query = cross;
  DoubleVector row = cross;

  VectorSums() {}  // NOLINT(modernize-use-equals-default): a default one misses the target's flags

  HWY_INLINE void accumulate(DoubleVector queries, DoubleVector rows) {
    const DoubleVector difference = hn::Sub(queries, rows);
    if constexpr (Kind == Metric::euclidean) cross = hn::MulAdd(difference, difference, cross);
    if constexpr (Kind == Metric::cosine || Kind == Metric::dot)
      cross = hn::MulAdd(queries, rows, cross);
    if constexpr (Kind == Metric::cosine) {
      query = hn::MulAdd(queries, queries, query);
      row = hn::MulAdd(rows, rows, row);
    }
    if constexpr (Kind == Metric::manhattan || Kind == Metric::jaccard)
      cross = hn::Add(cross, hn::Abs(difference));
    if constexpr (Kind == Metric::jaccard) query = hn::Add(query, hn::Max(queries, rows));
    if constexpr (Kind == Metric::chebyshev) cross = hn::Max(cross, hn::Abs(difference));
    if constexpr (Kind == Metric::hamming) {
      cross = hn::Add(cross, hn::IfThenZeroElse(hn::Eq(queries, rows), hn::Set(Doubles(), 1)));
    }
  }

  HWY_INLINE void add(const VectorSums& other) {
    cross = Kind == Metric::chebyshev ? hn::Max(cross, other.cross) : hn::Add(cross, other.cross);
    query = hn::Add(query, other.query);
    row = hn::Add(row, other.row);
  }

  HWY_INLINE Sums total() const {
    if constexpr (Kind == Metric::chebyshev) return {hn::GetLane(hn::MaxOfLanes(Doubles(), cross))};
    if constexpr (Kind == Metric::cosine) return {sum_of(cross), sum_of(query), sum_of(row)};
    if constexpr (Kind == Metric::jaccard) return {sum_of(cross), sum_of(query)};
    return {sum_of(cross)};
  }
};

/// For the bit metrics. It reads just `bytes` of each row.
HWY_INLINE Sums count_bits_by_word(Metric metric, const uint8_t* a, const uint8_t* b,
                                   int64_t bytes) {
  const bool is_ratio = metric == Metric::bit_jaccard;
  int64_t differing = 0;
  int64_t either = 0;
  const auto take = [&](int64_t at, auto word, unsigned skipped_bits) HWY_ATTR {
    auto other = word;
    std::memcpy(&word, a + at, sizeof word);
    std::memcpy(&other, b + at, sizeof word);
    differing += __builtin_popcountll((word ^ other) >> skipped_bits);
    if (is_ratio) either += __builtin_popcountll((word | other) >> skipped_bits);
  };
  constexpr int64_t kWordBytes = sizeof(uint64_t);
  int64_t at = 0;
#pragma GCC unroll 4
  for (; at + kWordBytes <= bytes; at += kWordBytes) take(at, uint64_t{}, 0);
  if (at > 0 && at < bytes) take(bytes - kWordBytes, uint64_t{}, 8 * (at + kWordBytes - bytes));
  for (int64_t byte = 0; at == 0 && byte < bytes; ++byte) take(byte, uint8_t{}, 0);
  return {static_cast<double>(differing), static_cast<double>(either)};
}

/// The sum of squared differences in the rows' own precision. Unless it leaves their range, its
/// relative error is below `sum_error`.
template <class Value>
HWY_INLINE Value rough_squares(const Value* a, const Value* b, int64_t width) {
  const hn::ScalableTag<Value> lanes;
  constexpr int64_t kLanes = hn::MaxLanes(lanes);
  if (width < kLanes) {
    Value sum = 0;
    for (int64_t i = 0; i < width; ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sum;
  }
  const auto gap_at = [&](int64_t i) HWY_ATTR {
    return hn::Sub(hn::LoadU(lanes, a + i), hn::LoadU(lanes, b + i));
  };
  // The last vector overlaps those before it.
  const int64_t whole = (width - 1) / kLanes * kLanes;
  const auto last =
      hn::IfThenZeroElse(hn::FirstN(lanes, whole + kLanes - width), gap_at(width - kLanes));
  auto sums = hn::Mul(last, last);
  auto more = hn::Zero(lanes);
  int64_t i = 0;
  for (; i + kLanes < whole; i += 2 * kLanes) {
    sums = hn::MulAdd(gap_at(i), gap_at(i), sums);
    more = hn::MulAdd(gap_at(i + kLanes), gap_at(i + kLanes), more);
  }
  if (i < whole) more = hn::MulAdd(gap_at(i), gap_at(i), more);
  return sum_of(hn::Add(sums, more));
}

template <Metric Kind, class Query, class Value>
Sums sum_pair(const Query* query, const Value* row, int64_t width) {
  constexpr int64_t kChains = 4;  // independent sums, to cover the latency of a multiply-add
  Sums sums;
  int64_t column = 0;
  if (width >= kDoubleLanes) {
    VectorSums<Kind> chains[kChains];
    for (; column + kChains * kDoubleLanes <= width; column += kChains * kDoubleLanes) {
#pragma GCC unroll 4
      for (int64_t chain = 0; chain < kChains; ++chain) {
        const int64_t at = column + chain * kDoubleLanes;
        chains[chain].accumulate(load_doubles(query + at), load_doubles(row + at));
      }
    }
    for (; column + kDoubleLanes <= width; column += kDoubleLanes) {
      chains[0].accumulate(load_doubles(query + column), load_doubles(row + column));
    }
    chains[0].add(chains[1]);
    chains[2].add(chains[3]);
    chains[0].add(chains[2]);
    sums = chains[0].total();
  }
  for (; column < width; ++column) accumulate(Kind, query[column], row[column], sums);
  return sums;
}

/// For all but the bit metrics.
template <class Query, class Value>
class PairMeter {
 public:
  PairMeter(Formula formula, int64_t width, bool float64_input)
      : formula_(formula),
        width_(width),
        float64_input_(float64_input),
        sum_(with_metric(formula.metric,
                         [](auto kind) { return &sum_pair<kind.value, Query, Value>; })) {}

  HWY_INLINE Sums sums(const Query* query, const Value* row) const {
    Sums sums = sum_(query, row, std::min(width_, kSumColumns));
    for (int64_t first = kSumColumns; first < width_; first += kSumColumns) {
      join(formula_.metric, sum_(query + first, row + first, std::min(width_ - first, kSumColumns)),
           sums);
    }
    return sums;
  }

  /// For a metric of the sieve's, NaN if a value is not finite.
  HWY_INLINE double distance(const Sums& sums, const Query* query, const Value* row) const {
    return is_sound(formula_.metric, sums, float64_input_) ? finish(formula_.metric, sums)
                                                           : rescaled(sums, query, row);
  }

 private:
  HWY_NOINLINE double rescaled(const Sums& sums, const Query* query, const Value* row) const {
    if (formula_.metric != Metric::minkowski)
      return rescaled_distance(formula_.metric, query, row, width_, Alone());
    return minkowski_distance(formula_.p, sums.cross, query, row, width_, 0, 1,
                              [](double sum) { return sum; });
  }

  Formula formula_;
  int64_t width_;
  bool float64_input_;
  Sums (*sum_)(const Query*, const Value*, int64_t);
};

/// For the bit metrics, whose rows are read as they are stored.
template <>
class PairMeter<uint8_t, uint8_t> {
 public:
  PairMeter(Formula formula, int64_t width, bool /*float64_input*/)
      : metric_(formula.metric), width_(width) {}

  HWY_INLINE Sums sums(const uint8_t* query, const uint8_t* row) const {
    return count_bits_by_word(metric_, query, row, width_);
  }

  HWY_INLINE double distance(const Sums& sums, const uint8_t* /*query*/,
                             const uint8_t* /*row*/) const {
    return finish(metric_, sums);
  }

 private:
  Metric metric_;
  int64_t width_;
};

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
