// One round of greedy k-means++.
//
// A *pool* of rows is drawn, each with a chance in proportion to its weighted cost. A pool row's
// *share* is what is left of that cost as centres are picked. Going through the pool and accepting
// each row with its share as the chance therefore draws by the present costs, exactly. Of every few
// rows accepted, the one that lowers the other rows' shares most becomes a centre. So many centres
// are picked, each in view of all before it, for one pass over the data.
#pragma once

#include "backends/centroids.hpp"
#include "core/random.hpp"

namespace nearmost {

/// Weighted costs are added up in runs of this many rows.
inline constexpr int kRunRows = 256;
inline constexpr int kLargestPool = 4096;
/// Pools are multiples of this.
inline constexpr int kPoolStep = 32;
inline constexpr int kMostTrials = 12;

struct Costs {
  Points rows;
  Weights weights;
  const double* values = nullptr;  ///< by row number; null if all are 1

  NEARMOST_SHARED int64_t runs() const { return divide_up(rows.count, kRunRows); }

  NEARMOST_SHARED double weighted(int64_t number) const {
    const double weight = weights.of(number);
    return values == nullptr || weight == 0 ? weight : weight * values[number];
  }
};

struct PoolRow {
  int64_t number;
  float inverse_cost;  ///< turns a squared gap into a share
  float luck;          ///< it is accepted if its share is above this
};

/// The row at which a run's weighted costs, added up, reach `left`.
struct Dart {
  int64_t run;
  double left;

  /// `totals` are those to the end of each run, and the last is above 0.
  NEARMOST_SHARED static Dart thrown(Random random, const double* totals, int64_t runs) {
    const double target = larger((1 - random.at(0).uniform()) * totals[runs - 1], 0x1p-1074);
    const int64_t run = count_below(totals, runs - 1, target);
    return {run, target - (run > 0 ? totals[run - 1] : 0)};
  }

  /// The run's rows are those from `first` up to `end`. None that weighs or costs nothing is hit.
  NEARMOST_SHARED int64_t hit(const Costs& costs, int64_t first, int64_t end) const {
    double rest = left;
    int64_t number = first;
    for (int64_t i = first; i < end && rest > 0; ++i) {
      const double cost = costs.weighted(i);
      number = cost > 0 ? i : number;
      rest -= cost;
    }
    return number;
  }
};

/// `cost` is 0 before the first centre.
NEARMOST_SHARED PoolRow pool_row(int64_t number, double cost, Metric metric, Random random) {
  // A cosine distance is half a squared gap.
  const double inverse = cost > 0 ? 1 / ((metric == Metric::cosine ? 2 : 1) * cost) : 0;
  return {number, static_cast<float>(smaller(inverse, 0x1p120)),
          static_cast<float>(random.at(1).uniform()) * kDown};
}

struct Picking {
  Costs costs;
  const double* running_totals = nullptr;  ///< [problem][run], to the end of each run
  int pool = 0;
  int trials = 0;
  uint64_t seed = 0;
  int most = 0;
  int32_t* counts = nullptr;  ///< by problem: how many are wanted, and then how many were picked
  int64_t* picked = nullptr;  ///< [problem][most] row numbers
  int64_t first_problem = 0;  ///< of the caller's batch
  const PoolRow* drawn = nullptr;  ///< if given, the pool of the one problem

  NEARMOST_SHARED Random random_for(int64_t problem, int place) const {
    return Random(seed).at(first_problem + problem).at(place);
  }

  /// The problem's total must be above 0.
  NEARMOST_SHARED PoolRow draw(int64_t problem, int place) const {
    if (drawn != nullptr) return drawn[place];
    const Random random = random_for(problem, place);
    const Dart dart = Dart::thrown(random, running_totals + problem * costs.runs(), costs.runs());
    const int64_t first = costs.rows.number(problem, dart.run * kRunRows);
    const int64_t number =
        dart.hit(costs, first, smaller(first + kRunRows, costs.rows.number(problem + 1, 0)));
    return pool_row(number, costs.values != nullptr ? costs.values[number] : 0,
                    costs.rows.frames[problem].metric, random);
  }
};

}  // namespace nearmost
