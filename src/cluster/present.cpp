// A population that is wholly on the device.
#include "cluster/present.hpp"

namespace nearmost {

int64_t Present::bytes_per_row(const Call& call, int64_t width) {
  // Its label, distance, weight, cost, terms and gaps, and its places in three lists.
  constexpr int64_t kBesideCode = 112;
  return call.traits().code_bytes(width) + kBesideCode;
}

Present::Present(Call& call, Dataset data, Path path, int64_t* labels, void* distances)
    : call_(call),
      data_(std::move(data)),
      assigner_(call, data_, path, labels),
      costs_(call, data_),
      distances_(distances) {}

Weights Present::weights_for(Weighing weighing) const {
  Weights weights = data_.weights;
  if (weighing == Weighing::equal) return {.units = weights.units};
  if (weighing == Weighing::given) weights.units = nullptr;
  return weights;
}

void Present::tally(const ClusterSums& sums, Weighing weighing, bool is_first) {
  const int64_t rows = data_.rows.values.count;
  if (!counted_) counted_ = call_.allocate<int32_t>(rows, Use::scratch);
  if (is_first) call_.queue().fill(counted_.get(), 0xFF, rows * int64_t{sizeof(int32_t)});
  call_.queue().tally({data_.rows, weights_for(weighing), sums.clusters / data_.rows.problems,
                       assigner_.labels(), counted_.get(), sums});
}

std::vector<double> Present::weigh(Weighing weighing) {
  costs_.make_equal();
  return costs_.totals(weights_for(weighing));
}

std::vector<double> Present::price(const Centres& centres, const Costing& costing) {
  assigner_.measure(centres, {.costs = costs_.values(),
                              .in_frame_units = costing.in_frame_units,
                              .keeps_lesser = costing.keeps_lesser,
                              .forgives_rounding = costing.forgives_rounding});
  return costs_.totals(weights_for(costing.weighing));
}

std::vector<double> Present::conclude(const Centres& centres, const Conclusion& conclusion) {
  assigner_.measure(centres, {.costs = costs_.values(),
                              .in_frame_units = false,
                              .distances = distances_,
                              .squares_distances = conclusion.squares_distances,
                              .counts = conclusion.counts});
  return costs_.totals(weights_for(Weighing::given));
}

Picks Present::pick(std::vector<int32_t> wanted, PoolPlan plan, Random random) {
  return costs_.pick(std::move(wanted), plan, random);
}

void Present::copy_rows(Centres& centres, const std::vector<int64_t>& sources) {
  centres.copy_rows(call_, data_.rows.values, sources);
}

std::vector<double> Present::weights() {
  return call_.download(data_.weights.values, data_.is_weighted ? data_.rows.values.count : 0);
}

}  // namespace nearmost
