// The update step: each cluster's sum, kept up as rows move, and the centres that follow.
#include "cluster/means.hpp"

#include <algorithm>
#include <utility>

#include "cluster/plan.hpp"

namespace nearmost {
namespace {

// More copies of the sums take longer to read than they save in waiting.
constexpr int64_t kMostCopies = 32;

ClusterSums sums_for(Dataset data, int64_t k, Weighing weighing) {
  data.is_weighted = data.is_weighted && weighing != Weighing::equal;
  return {fixed_point_for(data), data.rows.problems * k, data.rows.values.width};
}

}  // namespace

OwnedSums::OwnedSums(Call& call, const ClusterSums& wanted, int64_t cluster_rows) : view(wanted) {
  view.copies = static_cast<int>(std::clamp<int64_t>(
      std::min(call.traits().uncrowded_sums / wanted.size(), cluster_rows / kRunRows), 1,
      kMostCopies));
  digits = call.allocate<int64_t>(view.size(), Use::scratch);
  view.digits = digits.get();
  call.queue().fill(view.digits, 0, view.size() * int64_t{sizeof(int64_t)});
}

Means::Means(Call& call, Population& population, int64_t k, std::vector<double> tolerances,
             Weighing weighing)
    : call_(call),
      population_(population),
      weighing_(weighing),
      sums_(call, sums_for(population.data(), k, weighing), population.data().rows.count / k),
      shifts_(call.allocate<float>(sums_.view.clusters, Use::scratch)),
      tolerances_(std::move(tolerances)) {}

void Means::move(Centres& centres) {
  if (!uploaded_tolerances_) uploaded_tolerances_ = call_.upload(tolerances_);
  population_.tally(sums_.view, weighing_, std::exchange(is_first_, false));
  call_.queue().update_centres({centres.points(), sums_.view, uploaded_tolerances_.get(),
                                shifts_.get(), population_.start_census()});
}

void Means::freeze(int64_t problem) {
  tolerances_[problem] = -1;
  uploaded_tolerances_.reset();
}

std::vector<double> mean_variances(Call& call, Population& population) {
  const Dataset& data = population.data();
  Centres mean(call, data, 1);
  population.label_all_zero();
  Means(call, population, 1, std::vector<double>(data.rows.problems), Weighing::equal).move(mean);

  const double to_squares = data.formula.metric == Metric::cosine ? 2 : 1;
  std::vector<double> variances = population.price(mean, {Weighing::equal});
  for (double& variance : variances)
    variance *= to_squares / static_cast<double>(data.rows.count * data.rows.values.width);
  return variances;
}

}  // namespace nearmost
