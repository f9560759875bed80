// pick: a round of greedy k-means++, with a pool row to each lane.
#include <algorithm>
#include <vector>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/pick.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/panel-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

using Loop = std::function<void(int64_t count, double item_nanoseconds, const RangeTask& task)>;

template <class Value>
class Picker {
 public:
  Picker(const Picking& picking, int64_t problem, const Loop& loop)
      : picking_(picking),
        problem_(problem),
        loop_(loop),
        frame_(picking.costs.rows.frames[problem]),
        pool_(picking.pool),
        panels_(picking.pool * frame_.width),
        inverse_costs_(picking.pool),
        shares_(picking.pool, 1.0F),
        offers_(round_up(picking.trials, kPanelPoints) * picking.pool) {}

  void run() {
    loop_(picking_.pool / kFloatLanes, kFloatLanes * (200 + static_cast<double>(frame_.width)),
          [&](int64_t begin, int64_t end)
              HWY_ATTR { draw(begin * kFloatLanes, end * kFloatLanes); });
    int32_t& count = picking_.counts[problem_];
    const int32_t wanted = std::exchange(count, 0);
    while (count < wanted && accept_trials(count == 0)) {
      const auto terms =
          static_cast<double>((frame_.width + 2) * round_up(picking_.trials, kPanelPoints));
      loop_(picking_.pool / kFloatLanes, terms / 4,
            [&](int64_t begin, int64_t end) HWY_ATTR { make_offers(begin, end); });
      const int best = best_trial();
      std::copy_n(offers_of(best), picking_.pool, shares_.begin());
      picking_.picked[problem_ * picking_.most + count++] = pool_[trials_[best]].number;
      check_stop();
    }
  }

 private:
  float* offers_of(int64_t trial) { return &offers_[trial * picking_.pool]; }

  float* lane_of(int64_t place) {
    return &panels_[place / kFloatLanes * kFloatLanes * frame_.width + place % kFloatLanes];
  }

  void draw(int64_t begin, int64_t end) {
    RowReader<Value> reader(picking_.costs.rows.values);
    std::vector<float> placed(round_up(frame_.width, kColumnPadding));
    for (int64_t i = begin; i < end; ++i) {
      const PoolRow row = pool_[i] = picking_.draw(problem_, static_cast<int>(i));
      inverse_costs_[i] = row.inverse_cost;
      place(frame_, reader.read(row.number), picking_.costs.weights.unit_of(row.number), true,
            placed.data());
      float* lane = lane_of(i);
      for (int64_t column = 0; column < frame_.width; ++column)
        lane[column * kFloatLanes] = placed[column];
    }
  }

  bool accept_trials(bool takes_fewer) {
    trials_.clear();
    for (; next_ < picking_.pool && std::ssize(trials_) < picking_.trials; ++next_) {
      if (shares_[next_] > pool_[next_].luck) trials_.push_back(next_);
    }
    return takes_fewer || std::ssize(trials_) == picking_.trials;
  }

  /// The shares that each trial would leave, for some panels.
  void make_offers(int64_t begin, int64_t end) {
    for (int64_t row = begin * kFloatLanes; row < end * kFloatLanes; row += kFloatLanes) {
      const FloatVector shares = hn::LoadU(Floats(), &shares_[row]);
      for (std::size_t first = 0; first < trials_.size(); first += kPanelPoints) {
        std::array<const float*, kPanelPoints> points{};
        for (int i = 0; i < kPanelPoints; ++i)
          points[i] = lane_of(trials_[std::min(first + i, trials_.size() - 1)]);
        FloatVector gaps[kPanelPoints];
        squared_gaps(lane_of(row), frame_.width, points, kFloatLanes, gaps);
        for (int i = 0; i < kPanelPoints; ++i) {
          const FloatVector offered = hn::Mul(gaps[i], hn::LoadU(Floats(), &inverse_costs_[row]));
          hn::StoreU(hn::IfThenElse(hn::Lt(offered, shares), offered, shares), Floats(),
                     offers_of(first + i) + row);
        }
      }
    }
  }

  /// A trial's own place in the pool says nothing of the data, and does not count.
  int best_trial() {
    int best = 0;
    float most = -kFloatInfinity;
    for (int trial = 0; trial < std::ssize(trials_); ++trial) {
      FloatVector gains = hn::Zero(Floats());
      for (int64_t row = 0; row < picking_.pool; row += kFloatLanes) {
        gains = hn::Add(gains, hn::Sub(hn::LoadU(Floats(), &shares_[row]),
                                       hn::LoadU(Floats(), offers_of(trial) + row)));
      }
      const float gain = sum_of(gains) - shares_[trials_[trial]];
      best = gain > most ? trial : best;
      most = std::max(most, gain);
    }
    return best;
  }

  const Picking& picking_;
  int64_t problem_;
  const Loop& loop_;
  Frame frame_;
  std::vector<PoolRow> pool_;
  std::vector<float> panels_;
  std::vector<float> inverse_costs_;
  std::vector<float> shares_;
  std::vector<float> offers_;
  std::vector<int> trials_;
  int next_ = 0;
};

template <class Value>
void pick_in(const Picking& picking, int64_t problem, const Loop& loop) {
  if (picking.counts[problem] > 0) Picker<Value>(picking, problem, loop).run();
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::pick(const Picking& picking) {
  const Points& rows = picking.costs.rows;
  const auto kernel = NEARMOST_FOR_ROWS(target_.vectors, rows.values.dtype, pick_in);
  if (rows.problems == 1) {
    return kernel(picking, 0, [&](const auto&... loop) { parallel(loop...); });
  }
  const int64_t terms = int64_t{picking.most} * picking.trials * (rows.values.width + 2);
  parallel(rows.problems, picking.pool * (200 + static_cast<double>(terms) / 64),
           [&](int64_t begin, int64_t end) {
             for (int64_t problem = begin; problem < end; ++problem) {
               kernel(picking, problem,
                      [](int64_t count, double /*nanoseconds*/, const RangeTask& task) {
                        task(0, count);
                      });
             }
           });
}

}  // namespace nearmost::cpu
#endif
