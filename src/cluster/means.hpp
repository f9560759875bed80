// The update step: each cluster's sum, kept up as rows move, and the centres that follow.
#pragma once

#include <vector>

#include "cluster/population.hpp"

namespace nearmost {

/// On the device, and zero at first.
struct OwnedSums {
  /// `wanted` has no digits, and a cluster has about `cluster_rows` rows.
  OwnedSums(Call& call, const ClusterSums& wanted, int64_t cluster_rows);

  ClusterSums view;
  std::shared_ptr<int64_t> digits;
};

class Means {
 public:
  /// `tolerances` are by problem, as CentreUpdate takes them.
  Means(Call& call, Population& population, int64_t k, std::vector<double> tolerances,
        Weighing weighing = Weighing::usual);

  /// Moves the centres to the means of the population's clusters, and starts its census.
  void move(Centres& centres);

  /// A problem's centres then stay where they are.
  void freeze(int64_t problem);

  /// Of the last move, on the device.
  const float* shifts() const { return shifts_.get(); }

 private:
  Call& call_;
  Population& population_;
  Weighing weighing_;
  OwnedSums sums_;
  bool is_first_ = true;
  std::shared_ptr<float> shifts_;
  std::vector<double> tolerances_;
  std::shared_ptr<double> uploaded_tolerances_;
};

/// Each problem's mean variance of a column, in frame units, with every row weighing the same.
/// Under cosine it is that of the unit rows about their mean direction. It spoils the labels.
std::vector<double> mean_variances(Call& call, Population& population);

}  // namespace nearmost
