// The update step: each cluster's sum, kept up as rows move, and the centres that follow.
#include "cluster/means.hpp"

#include <algorithm>

#include "cluster/costs.hpp"
#include "cluster/plan.hpp"

namespace nearmost {
namespace {

// More copies of the sums take longer to read than they save in waiting.
constexpr int64_t kMostCopies = 32;

}  // namespace

Means::Means(Call& call, const Dataset& data, int64_t k, std::vector<double> tolerances)
    : call_(call), tolerances_(std::move(tolerances)) {
  const int64_t rows = data.rows.values.count;
  ClusterSums sums{fixed_point_for(data), data.rows.problems * k, data.rows.values.width};
  sums.copies = static_cast<int>(std::clamp<int64_t>(
      std::min(call.traits().uncrowded_sums / sums.size(), data.rows.count / k / kRunRows), 1,
      kMostCopies));
  sums.digits = call.allocate<int64_t>(sums.size(), Use::scratch, owners_);
  call.queue().fill(sums.digits, 0, sums.size() * int64_t{sizeof(int64_t)});
  tally_ = {
      data.rows, data.weights, k, nullptr, call.allocate<int32_t>(rows, Use::scratch, owners_),
      sums};
  call.queue().fill(tally_.counted, 0xFF, rows * int64_t{sizeof(int32_t)});
  update_.sums = sums;
  update_.shifts = call.allocate<float>(sums.clusters, Use::scratch, owners_);
}

void Means::move(Centres& centres, Assigner& assigner) {
  if (!uploaded_tolerances_) uploaded_tolerances_ = call_.upload(tolerances_);
  tally_.labels = assigner.labels();
  call_.queue().tally(tally_);
  update_.centres = centres.points();
  update_.tolerances = uploaded_tolerances_.get();
  update_.census = assigner.start_census();
  call_.queue().update_centres(update_);
}

void Means::freeze(int64_t problem) {
  tolerances_[problem] = -1;
  uploaded_tolerances_.reset();
}

std::vector<double> mean_variances(Call& call, const Dataset& data, Assigner& assigner) {
  Dataset unweighted = data;
  unweighted.weights = {.units = data.weights.units};
  Centres mean(call, unweighted, 1);
  assigner.label_all_zero();
  Means(call, unweighted, 1, std::vector<double>(data.rows.problems)).move(mean, assigner);
  RowCosts costs(call, unweighted);
  assigner.measure(mean, {.costs = costs.values()});

  const double to_squares = data.formula.metric == Metric::cosine ? 2 : 1;
  std::vector<double> variances = costs.totals();
  for (double& variance : variances)
    variance *= to_squares / static_cast<double>(data.rows.count * data.rows.values.width);
  return variances;
}

}  // namespace nearmost
