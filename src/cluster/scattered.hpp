// A population of one problem whose rows are held by shards. Only centres, sums and the few rows
// that may become centres come here, and the centres are the very ones that `Present` would give.
#pragma once

#include <functional>

#include "cluster/step.hpp"

namespace nearmost {

/// Has every shard take the step, and joins their replies in the order of their rows.
using AskShards = std::function<Reply(const ShardStep&)>;

class Scattered final : public Population {
 public:
  /// Only the shape and the type of `rows` are read. Throws what a shard's survey throws.
  Scattered(Call& call, const Matrix& rows, Metric metric, Path path, int64_t first_problem,
            AskShards ask);

  const Dataset& data() const override { return data_; }

  void label_all(const Centres& centres) override;
  void label_all_zero() override;
  Census* start_census() override;
  std::vector<Census> screen(const Centres& centres, const float* shifts) override;
  void label_listed(const Centres& centres) override;

  void tally(const ClusterSums& sums, Weighing weighing, bool is_first) override;
  std::vector<double> weigh(Weighing weighing) override;
  std::vector<double> price(const Centres& centres, const Costing& costing) override;
  std::vector<double> conclude(const Centres& centres, const Conclusion& conclusion) override;
  Picks pick(std::vector<int32_t> wanted, PoolPlan plan, Random random) override;
  void copy_rows(Centres& centres, const std::vector<int64_t>& sources) override;
  std::vector<double> weights() override;

 private:
  /// With all that a step of this kind needs but its numbers or throws.
  ShardStep step_for(ShardStep::Kind kind) const;
  Reply ask(const ShardStep& step);
  std::vector<double> keep_totals(Reply reply);
  PackedRows packed(const Centres& centres) const;
  /// On the device, in the order of the step's numbers or throws.
  Resident rows_in(const Reply& reply) const;
  Resident fetch(std::vector<int64_t> numbers);

  Call& call_;
  AskShards ask_;
  Dataset data_;
  ShardStep::Terms terms_;
  std::vector<double> frame_centre_;
  Labelling labelling_;
  Pricing pricing_;
  std::vector<float> shifts_;
  uint64_t largest_shift_ = 0;
  std::shared_ptr<Census> census_;
  std::vector<double> running_totals_;
  std::vector<RowSpan> runs_;
};

}  // namespace nearmost
