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

struct Picking {
  Costs costs;
  const double* running_totals = nullptr;  ///< [problem][run], to the end of each run
  int pool = 0;
  int trials = 0;
  uint64_t seed = 0;
  int most = 0;
  int32_t* counts = nullptr;  ///< by problem: how many are wanted, and then how many were picked
  int64_t* picked = nullptr;  ///< [problem][most] row numbers

  /// The problem's total must be above 0. No row that weighs or costs nothing is drawn.
  NEARMOST_SHARED PoolRow draw(int64_t problem, int place) const {
    const Random random = Random(seed).at(problem).at(place);
    const double* totals = running_totals + problem * costs.runs();
    const double total = totals[costs.runs() - 1];
    const double target = larger((1 - random.at(0).uniform()) * total, 0x1p-1074);
    const int64_t run = count_below(totals, costs.runs() - 1, target);

    const int64_t first = costs.rows.number(problem, run * kRunRows);
    const int64_t end = costs.rows.number(problem + 1, 0);
    double left = target - (run > 0 ? totals[run - 1] : 0);
    int64_t number = first;
    for (int64_t i = first; i < first + kRunRows && i < end && left > 0; ++i) {
      const double cost = costs.weighted(i);
      number = cost > 0 ? i : number;
      left -= cost;
    }
    // A cosine distance is half a squared gap.
    const double gaps = costs.rows.frames[problem].metric == Metric::cosine ? 2 : 1;
    const double inverse = costs.values != nullptr ? 1 / (gaps * costs.values[number]) : 0;
    return {number, static_cast<float>(smaller(inverse, 0x1p120)),
            static_cast<float>(random.at(1).uniform()) * kDown};
  }
};

}  // namespace nearmost
