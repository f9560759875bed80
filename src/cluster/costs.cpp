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

void RowCosts::assign(const double* from) {
  move_bytes(call_, call_.queue(), values(), from,
             costs_.rows.values.count * int64_t{sizeof(double)});
}

void RowCosts::read(double* to) {
  move_bytes(call_, call_.queue(), to, values(),
             costs_.rows.values.count * int64_t{sizeof(double)});
}

std::vector<double> RowCosts::totals(const Weights& weights) {
  costs_.weights = weights;
  const int64_t runs = costs_.runs();
  const auto on_device = call_.allocate<double>(costs_.rows.problems * runs, Use::scratch);
  call_.queue().add_up(costs_, on_device.get());
  running_totals_ = run_totals_ = call_.download(on_device.get(), costs_.rows.problems * runs);
  std::vector<double> totals;
  for (auto first = running_totals_.begin(); first != running_totals_.end(); first += runs) {
    std::partial_sum(first, first + runs, first);
    totals.push_back(first[runs - 1]);
  }
  return totals;
}

Picks RowCosts::pick(std::vector<int32_t> wanted, PoolPlan plan, Random random) {
  for (int64_t problem = 0; problem < costs_.rows.problems; ++problem) {
    if (!(running_totals_[(problem + 1) * costs_.runs() - 1] > 0)) wanted[problem] = 0;
  }
  const auto totals = call_.upload(running_totals_);
  return pick_from(call_,
                   {.costs = costs_,
                    .running_totals = totals.get(),
                    .pool = plan.pool,
                    .trials = plan.trials,
                    .seed = random.bits(),
                    .first_problem = first_problem_},
                   std::move(wanted));
}

Picks pick_from(Call& call, Picking picking, std::vector<int32_t> wanted) {
  const int64_t problems = picking.costs.rows.problems;
  for (int32_t& count : wanted) count = std::min(count, picking.pool / picking.trials);
  const int most = picking.most = *std::ranges::max_element(wanted);
  Picks picks(problems);
  if (most == 0) return picks;

  const auto counts = call.upload(wanted);
  const auto picked = call.allocate<int64_t>(problems * most, Use::scratch);
  picking.counts = counts.get();
  picking.picked = picked.get();
  call.queue().pick(picking);
  const std::vector<int32_t> found = call.download(counts.get(), problems);
  const std::vector<int64_t> numbers = call.download(picked.get(), problems * most);
  for (int64_t problem = 0; problem < problems; ++problem)
    picks[problem].assign(&numbers[problem * most], &numbers[problem * most] + found[problem]);
  return picks;
}

}  // namespace nearmost
