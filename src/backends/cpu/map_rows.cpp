// map_rows: normalize, softmax and dot.
#include <algorithm>
#include <limits>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/map_rows.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include "backends/cpu/norms-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

/// exp(values - shift) for a run of values, which may end within a vector.
template <class Value>
class Exponentials {
  using Lanes = hn::ScalableTag<Value>;
  using Vector = hn::Vec<Lanes>;
  static constexpr int64_t kLanes = hn::MaxLanes(Lanes());

 public:
  Exponentials(const Value* values, int64_t count)
      : values_(values), count_(count), whole_(count / kLanes * kLanes) {
    for (int64_t i = 0; i < kLanes; ++i)
      tail_[i] = whole_ + i < count ? values[whole_ + i] : -std::numeric_limits<Value>::infinity();
  }

  /// Finite unless a value is +inf, so that a run of -inf sums to 0 and not to NaN.
  Value largest() const {
    Vector most = hn::Set(Lanes(), std::numeric_limits<Value>::lowest());
    for (int64_t i = 0; i < count_; i += kLanes) most = hn::Max(load(i), most);
    return hn::GetLane(hn::MaxOfLanes(Lanes(), most));
  }

  /// Returns their sum. Also writes them, times `factor`, unless `out` is null.
  double evaluate(Value shift, Value factor, Value* out) const {
    constexpr int64_t kChain = 32 * kLanes;
    double total = 0;
    for (int64_t first = 0; first < count_; first += kChain) {
      Vector sums = hn::Zero(Lanes());
      for (int64_t i = first; i < std::min(first + kChain, count_); i += kLanes) {
        const Vector powers = exponential(hn::Sub(load(i), hn::Set(Lanes(), shift)));
        sums = hn::Add(sums, powers);
        if (out != nullptr) store(hn::Mul(powers, hn::Set(Lanes(), factor)), i, out);
      }
      total += sum_of(sums);
    }
    return total;
  }

 private:
  HWY_INLINE Vector load(int64_t i) const {
    return hn::LoadU(Lanes(), i < whole_ ? values_ + i : tail_);
  }

  HWY_INLINE void store(Vector vector, int64_t i, Value* out) const {
    if (i < whole_) return hn::StoreU(vector, Lanes(), out + i);
    Value tail[kLanes];
    hn::StoreU(vector, Lanes(), tail);
    for (int64_t lane = 0; lane < count_ - i; ++lane) out[i + lane] = tail[lane];
  }

  /// Results that would be denormal become 0, and NaN stays.
  HWY_INLINE static Vector exponential(Vector x) {
    const Vector lowest = hn::Set(Lanes(), sizeof(Value) == 4 ? -87 : -708);
    const auto is_ordinary = hn::Ge(x, lowest);
    const Vector powers = hn::Exp(Lanes(), hn::IfThenElseZero(is_ordinary, x));
    return hn::IfThenElse(is_ordinary, powers, hn::IfThenZeroElse(hn::Lt(x, lowest), x));
  }

  const Value* values_;
  int64_t count_;
  int64_t whole_;
  Value tail_[kLanes];
};

template <class Value>
void map_softmax(const RowMap& map, const Value* values, int64_t count, int64_t item, Value* out) {
  const Exponentials<Value> exponentials(values, count);
  if (map.phase == RowMap::Phase::write) {
    const Partial& total = map.partials[item / map.pieces * map.pieces];
    exponentials.evaluate(static_cast<Value>(total.shift), static_cast<Value>(1 / total.sum), out);
    return;
  }
  const Value shift = exponentials.largest();
  if (map.phase == RowMap::Phase::reduce) {
    map.partials[item] = {exponentials.evaluate(shift, 1, nullptr), shift};
    return;
  }
  const auto factor = static_cast<Value>(1 / exponentials.evaluate(shift, 1, out));
  for (int64_t i = 0; i < count; ++i) out[i] *= factor;
}

/// An item is one piece of one row.
template <class Value>
void map_pieces(const RowMap& map, int64_t begin, int64_t end) {
  RowReader<Value> a_reader(map.a, map.piece);
  RowReader<Value> b_reader(map.b, map.piece);
  auto* const results = static_cast<Value*>(map.out);
  for (int64_t item = begin; item < end; ++item) {
    const int64_t row = map.pieces == 1 ? item : item / map.pieces;
    const int64_t first = (item - row * map.pieces) * map.piece;
    const int64_t count = std::min(map.piece, map.a.width - first);
    const Value* a = a_reader.read(row, first, count);
    const bool is_dot = map.kind == RowMap::Kind::dot;
    Value* out = results + (is_dot ? row : row * map.a.width + first);
    if (map.kind == RowMap::Kind::softmax) {
      map_softmax(map, a, count, item, out);
      continue;
    }
    const Partial sum =
        map.phase == RowMap::Phase::write
            ? map.partials[row * map.pieces]
            : products_in_range(a, is_dot ? b_reader.read(row, first, count) : a, count);
    if (map.phase == RowMap::Phase::reduce) {
      map.partials[item] = sum;
    } else if (is_dot) {
      *out = static_cast<Value>(dot_of(sum));
    } else {
      write_unit(a, count, sum, out);
    }
  }
}

template <class Value>
void combine_rows(const RowMap& map, int64_t begin, int64_t end) {
  for (int64_t row = begin; row < end; ++row) {
    Partial* parts = map.partials + row * map.pieces;
    Partial total{0, parts[0].shift};
    for (int64_t i = 1; i < map.pieces; ++i) total.shift = std::max(total.shift, parts[i].shift);
    for (int64_t i = 0; i < map.pieces; ++i) total.sum += sum_at(map.kind, parts[i], total.shift);
    parts[0] = total;
    if (map.kind == RowMap::Kind::dot)
      static_cast<Value*>(map.out)[row] = static_cast<Value>(dot_of(total));
  }
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::map_rows(const RowMap& map) {
  const bool combines = map.phase == RowMap::Phase::combine;
  const auto kernel = combines ? NEARMOST_FOR_ROWS(target_.vectors, map.a.dtype, combine_rows)
                               : NEARMOST_FOR_ROWS(target_.vectors, map.a.dtype, map_pieces);
  const auto values = static_cast<double>(combines ? map.pieces : std::min(map.piece, map.a.width));
  parallel(map.a.count * (combines ? 1 : map.pieces),
           10 + values * (map.kind == RowMap::Kind::softmax ? 0.5 : 0.2),
           [&](int64_t begin, int64_t end) { kernel(map, begin, end); });
}

}  // namespace nearmost::cpu
#endif
