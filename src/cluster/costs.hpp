// A cost for each row: their weighted totals, and new centres picked where they are high.
#pragma once

#include <vector>

#include "backends/seeding.hpp"
#include "cluster/dataset.hpp"
#include "cluster/plan.hpp"

namespace nearmost {

class RowCosts {
 public:
  /// Every cost is 1 until `values` is first asked for.
  RowCosts(Call& call, const Dataset& data) : call_(call), costs_{data.rows, data.weights} {}

  /// On the device, for `measure_labels` to write.
  double* values();

  /// By problem, with the weights scaled as the dataset has them.
  std::vector<double> totals();

  /// One round of k-means++ on the costs as `totals` last saw them. Returns row numbers by problem:
  /// at most as many as are `wanted`, and none only if that or the total is 0.
  std::vector<std::vector<int64_t>> pick(std::vector<int32_t> wanted, PoolPlan plan, Random random);

 private:
  Call& call_;
  Costs costs_;
  std::shared_ptr<double> values_;
  std::vector<double> running_totals_;
};

}  // namespace nearmost
