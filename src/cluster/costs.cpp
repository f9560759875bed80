// A cost for each row: their weighted totals, and new centres picked where they are high.
#include "cluster/costs.hpp"

#include <algorithm>
#include <numeric>

namespace nearmost {

double* RowCosts::values() {
  if (!values_) values_ = call_.allocate<double>(costs_.rows.values.count, Use::scratch);
  costs_.values = values_.get();
  return values_.get();
}

std::vector<double> RowCosts::totals() {
  const int64_t runs = costs_.runs();
  const auto on_device = call_.allocate<double>(costs_.rows.problems * runs, Use::scratch);
  call_.queue().add_up(costs_, on_device.get());
  running_totals_ = call_.download(on_device.get(), costs_.rows.problems * runs);
  std::vector<double> totals;
  for (auto first = running_totals_.begin(); first != running_totals_.end(); first += runs) {
    std::partial_sum(first, first + runs, first);
    totals.push_back(first[runs - 1]);
  }
  return totals;
}

std::vector<std::vector<int64_t>> RowCosts::pick(std::vector<int32_t> wanted, PoolPlan plan,
                                                 Random random) {
  const int64_t problems = costs_.rows.problems;
  for (int64_t problem = 0; problem < problems; ++problem) {
    const bool has_costs = running_totals_[(problem + 1) * costs_.runs() - 1] > 0;
    wanted[problem] = has_costs ? std::min(wanted[problem], plan.pool / plan.trials) : 0;
  }
  const int most = *std::max_element(wanted.begin(), wanted.end());
  std::vector<std::vector<int64_t>> picks(problems);
  if (most == 0) return picks;

  const auto totals = call_.upload(running_totals_);
  const auto counts = call_.upload(wanted);
  const auto picked = call_.allocate<int64_t>(problems * most, Use::scratch);
  call_.queue().pick({costs_, totals.get(), plan.pool, plan.trials, random.bits(), most,
                      counts.get(), picked.get()});
  const std::vector<int32_t> found = call_.download(counts.get(), problems);
  const std::vector<int64_t> numbers = call_.download(picked.get(), problems * most);
  for (int64_t problem = 0; problem < problems; ++problem)
    picks[problem].assign(&numbers[problem * most], &numbers[problem * most] + found[problem]);
  return picks;
}

}  // namespace nearmost
