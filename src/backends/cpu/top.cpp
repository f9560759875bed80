// group_best and top: the k best scores of each row.
#include <algorithm>
#include <limits>
#include <vector>

#include "backends/cpu/queue.hpp"
#include "backends/cpu/sorter.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/top.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/cutoff-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

/// The best key of a run of scores. Plain maxima find it unless there is a NaN, which their sum
/// shows.
template <class Value>
HWY_INLINE KeyFor<Value> best_key(const Value* scores, int64_t count, bool largest) {
  const hn::ScalableTag<Value> lanes;
  constexpr int64_t kLanes = hn::MaxLanes(lanes);
  if (count % kLanes == 0) {
    const auto sign = hn::Set(lanes, largest ? 1 : -1);
    auto most = hn::Set(lanes, -std::numeric_limits<Value>::infinity());
    auto sum = hn::Zero(lanes);
    for (int64_t i = 0; i < count; i += kLanes) {
      prefetch_ahead(scores + i);
      const auto signed_scores = hn::Mul(hn::LoadU(lanes, scores + i), sign);
      most = hn::Max(most, signed_scores);
      sum = hn::Add(sum, signed_scores);
    }
    if (hn::AllTrue(lanes, hn::Eq(sum, sum)))
      return rank_key<Value>(hn::GetLane(hn::Mul(hn::MaxOfLanes(lanes, most), sign)), largest);
  }
  KeyFor<Value> best = ~KeyFor<Value>{0};
  for (int64_t i = 0; i < count; ++i) best = std::min(best, rank_key(scores[i], largest));
  return best;
}

/// An item is one group of one row.
template <class Value>
void find_group_best(const GroupBest& groups, int64_t begin, int64_t end) {
  RowReader<Value> reader(groups.scores, groups.group);
  const bool largest = groups.largest;
  const int64_t per_row = groups.groups();
  for (int64_t item = begin, row = begin / per_row, group = begin % per_row; item < end; ++item) {
    const int64_t first = group * groups.group;
    const int64_t count = std::min(groups.group, groups.scores.width - first);
    const KeyFor<Value> best = best_key(reader.read(row, first, count), count, largest);
    static_cast<Value*>(groups.best)[item] = score_of<Value>(best, largest);
    if (++group == per_row) {
      group = 0;
      ++row;
    }
  }
}

/// Keeps a row's k best. Its candidates pass in chunks, and vector comparisons with a bar turn
/// nearly all of them away.
template <class T>
class Keeper {
  using Real = RealFor<T>;
  static constexpr Real kWorst = std::numeric_limits<Real>::infinity();

 public:
  explicit Keeper(const Top& top)
      : top_(top),
        chunk_(
            std::min(std::clamp<int64_t>(16 * top.k, kLeastChunk, kMostChunk), top.candidates())),
        scores_(chunk_ + kFloatLanes),
        items_(std::min(2 * top.k + kSpareItems, top.candidates() + 1)) {}

  void run(int64_t row) {
    first_ = top_.first_item<T>(row);
    last_ = Neighbor::none();
    count_ = 0;
    Real bar = kWorst;
    for (int64_t first = 0; first < top_.candidates() && top_.k > 0; first += chunk_) {
      if (first > 0) check_stop();
      const int64_t count = std::min(chunk_, top_.candidates() - first);
      load(row, first, count);
      if (!top_.continues && count > top_.k &&
          (first == 0 || count_at_most(scores_.data(), count, bar) > top_.k))
        bar = std::min(bar, cutoff_of(scores_.data(), count, top_.k));
      for_each_not_above(scores_.data(), count, bar,
                         [&](int64_t i) HWY_ATTR { offer(row, first + i); });
    }
    sorter_.sort_least(items_.data(), count_, top_.k);
    for (int64_t place = 0; place < top_.places; ++place)
      top_.write<T>(row, place, place < top_.k ? static_cast<int64_t>(items_[place].id) : -1);
  }

 private:
  // A longer chunk gives a tighter first bar, and a shorter one stays in a nearer cache.
  static constexpr int64_t kLeastChunk = 2048;
  static constexpr int64_t kMostChunk = 65536;
  static constexpr int64_t kSpareItems = 32;

  HWY_INLINE int64_t column_of(int64_t row, int64_t candidate) const {
    return top_.groups != nullptr ? top_.column_in_groups(row, candidate) : candidate;
  }

  /// Lower is better here, and NaN stands as the infinity that it ranks beyond.
  HWY_INLINE void load(int64_t row, int64_t first, int64_t count) {
    const int64_t group = top_.groups != nullptr ? int64_t{1} << top_.group_shift : INT64_MAX;
    const Real sign = top_.largest ? -1 : 1;
    for (int64_t done = 0; done < count;) {
      const int64_t column = column_of(row, first + done);
      const int64_t rest = top_.groups != nullptr ? group - (column & (group - 1)) : group;
      const int64_t length = std::min(rest, count - done);
      const int64_t present = std::clamp<int64_t>(top_.scores.width - column, 0, length);
      const T* HWY_RESTRICT from = top_.scores.row<T>(row) + std::min(column, top_.scores.width);
      Real* HWY_RESTRICT to = &scores_[done];
      for (int64_t i = 0; i < present; ++i) {
        const auto score = static_cast<Real>(value_of(from[i]));
        to[i] = sign * (score < kWorst ? score : kWorst);
      }
      std::fill(to + present, to + length, kWorst);
      done += length;
    }
  }

  HWY_INLINE void offer(int64_t row, int64_t candidate) {
    const int64_t column = column_of(row, candidate);
    if (column >= top_.scores.width) return;
    const Neighbor item = top_.item<T>(row, column);
    if (item < first_ || last_ < item) return;
    items_[count_++] = item;
    if (count_ < std::ssize(items_)) return;
    sorter_.sort_least(items_.data(), count_, top_.k);
    count_ = top_.k;
    last_ = items_[count_ - 1];
  }

  const Top& top_;
  int64_t chunk_;
  std::vector<Real> scores_;
  std::vector<Neighbor> items_;
  Sorter sorter_;
  int64_t count_ = 0;
  Neighbor first_{};
  Neighbor last_{};
};

template <class T>
void top_rows_of(const Top& top, int64_t begin, int64_t end) {
  Keeper<T> keeper(top);
  for (int64_t row = begin; row < end; ++row) keeper.run(row);
}

void top_rows(const Top& top, int64_t begin, int64_t end) {
  with_stored_type(top.scores.dtype, [](auto element) { return &top_rows_of<decltype(element)>; })(
      top, begin, end);
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::group_best(const GroupBest& groups) {
  const auto kernel = NEARMOST_FOR_ROWS(target_.vectors, groups.scores.dtype, find_group_best);
  parallel(groups.scores.count * groups.groups(), 4 + 0.2 * static_cast<double>(groups.group),
           [&](int64_t begin, int64_t end) { kernel(groups, begin, end); });
}

void CpuQueue::top(const Top& top) {
  const auto kernel = NEARMOST_FOR_VECTORS(target_.vectors, top_rows);
  parallel(top.scores.count, 0.25 * static_cast<double>(top.candidates() + 80 + 60 * top.places),
           [&](int64_t begin, int64_t end) { kernel(top, begin, end); });
}

}  // namespace nearmost::cpu
#endif
