// A cost for each row: their weighted totals, and new centres picked where they are high.
#pragma once

#include <vector>

#include "backends/seeding.hpp"
#include "cluster/population.hpp"

namespace nearmost {

class RowCosts {
 public:
  RowCosts(Call& call, const Dataset& data)
      : call_(call), costs_{data.rows, data.weights}, first_problem_(data.first_problem) {}

  /// Every cost is then 1, until `values` is next asked for.
  void make_equal() { costs_.values = nullptr; }
  /// On the device, for `measure_labels` to write.
  double* values();
  /// From and to the host.
  void assign(const double* from);
  void read(double* to);

  /// By problem.
  std::vector<double> totals(const Weights& weights);
  /// [problem][run], as `totals` last saw them.
  const std::vector<double>& run_totals() const { return run_totals_; }

  /// As Population's, on the costs as `totals` last saw them.
  Picks pick(std::vector<int32_t> wanted, PoolPlan plan, Random random);

 private:
  Call& call_;
  Costs costs_;
  int64_t first_problem_;
  std::shared_ptr<double> values_;
  std::vector<double> run_totals_;
  std::vector<double> running_totals_;
};

/// Runs a picking that lacks only its counts and its room for picks.
Picks pick_from(Call& call, Picking picking, std::vector<int32_t> wanted);

}  // namespace nearmost
