// A population that is wholly on the device. Between passes it keeps what spares the next one work.
#pragma once

#include "cluster/assigner.hpp"
#include "cluster/costs.hpp"
#include "cluster/population.hpp"

namespace nearmost {

class Present final : public Population {
 public:
  /// What it keeps for each row, besides the row.
  static int64_t bytes_per_row(const Call& call, int64_t width);

  /// `labels` and `distances` are room for every row's, on the device. Only `conclude` needs the
  /// latter.
  Present(Call& call, Dataset data, Path path, int64_t* labels, void* distances = nullptr);

  const Dataset& data() const override { return data_; }
  RowCosts& costs() { return costs_; }

  void label_all(const Centres& centres) override { assigner_.label_all(centres); }
  void label_all_zero() override { assigner_.label_all_zero(); }
  Census* start_census() override { return assigner_.start_census(); }
  std::vector<Census> screen(const Centres& centres, const float* shifts) override {
    return assigner_.screen(centres, shifts);
  }
  void label_listed(const Centres& centres) override { assigner_.label_listed(centres); }

  void tally(const ClusterSums& sums, Weighing weighing, bool is_first) override;
  std::vector<double> weigh(Weighing weighing) override;
  std::vector<double> price(const Centres& centres, const Costing& costing) override;
  std::vector<double> conclude(const Centres& centres, const Conclusion& conclusion) override;
  Picks pick(std::vector<int32_t> wanted, PoolPlan plan, Random random) override;
  void copy_rows(Centres& centres, const std::vector<int64_t>& sources) override;
  std::vector<double> weights() override;

 private:
  Weights weights_for(Weighing weighing) const;

  Call& call_;
  Dataset data_;
  Assigner assigner_;
  RowCosts costs_;
  void* distances_;
  std::shared_ptr<int32_t> counted_;
};

}  // namespace nearmost
