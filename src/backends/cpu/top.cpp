// group_best and top: the k best scores of each row.
#include <algorithm>
#include <limits>
#include <vector>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/top.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/rows-inl.hpp"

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

/// Keeps the k least of the items offered. Most are turned away by one comparison with the bar.
class Keeper {
  __extension__ using Item = unsigned __int128;  // the key, then the column

 public:
  explicit Keeper(int64_t k) : k_(k), items_(k <= kMostInserted ? k + 1 : 2 * k) {}

  void restart(const Neighbor& first) {
    first_ = Item{first.key} << 64U | first.id;
    count_ = 0;
    bar_ = ~Item{0};
  }

  HWY_INLINE void offer(uint64_t key, int64_t column) {
    const Item item = Item{key} << 64U | static_cast<uint64_t>(column);
    if (HWY_LIKELY(item >= bar_) || item < first_) return;
    if (k_ <= kMostInserted) return insert(item);
    items_[count_++] = item;
    if (count_ == 2 * k_) shrink();
  }

  void finish(bool sorted) {
    if (k_ <= kMostInserted) return;
    shrink();
    if (sorted) std::sort(items_.begin(), items_.begin() + k_);
  }

  int64_t column(int64_t place) const { return static_cast<int64_t>(items_[place]); }

 private:
  // Up to this k, keeping the items sorted costs less than selecting among them.
  static constexpr int64_t kMostInserted = 32;

  HWY_INLINE void insert(Item item) {
    int64_t place = count_;
    for (; place > 0 && item < items_[place - 1]; --place) items_[place] = items_[place - 1];
    items_[place] = item;
    count_ = std::min(count_ + 1, k_);
    if (count_ == k_) bar_ = items_[k_ - 1];
  }

  void shrink() {
    std::nth_element(items_.begin(), items_.begin() + k_ - 1, items_.begin() + count_);
    count_ = k_;
    bar_ = items_[k_ - 1];
  }

  int64_t k_;
  std::vector<Item> items_;
  int64_t count_ = 0;
  Item first_ = 0;
  Item bar_ = 0;
};

template <class T>
void top_rows_of(const Top& top, int64_t begin, int64_t end) {
  Keeper keeper(top.k);
  constexpr int64_t kLongRun = 65536;
  const int64_t run = top.groups != nullptr ? int64_t{1} << top.group_shift : kLongRun;
  for (int64_t row = begin; row < end; ++row) {
    const T* scores = top.scores.row<T>(row);
    keeper.restart(top.first_item<T>(row));
    for (int64_t candidate = 0; candidate < top.candidates(); candidate += run) {
      if (candidate > 0 && candidate % kLongRun == 0) check_stop();
      const int64_t first =
          top.groups != nullptr ? top.column_in_groups(row, candidate) : candidate;
      for (int64_t column = first, stop = std::min(first + run, top.scores.width); column < stop;
           ++column) {
        keeper.offer(rank_key<RealFor<T>>(value_of(scores[column]), top.largest), column);
      }
    }
    keeper.finish(top.values != nullptr);
    for (int64_t place = 0; place < top.places; ++place)
      top.write<T>(row, place, place < top.k ? keeper.column(place) : -1);
  }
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
  parallel(top.scores.count, static_cast<double>(top.candidates() + 30 * top.places),
           [&](int64_t begin, int64_t end) { kernel(top, begin, end); });
}

}  // namespace nearmost::cpu
#endif
