// The update step: each cluster's sum, kept up as rows move, and the centres that follow.
#pragma once

#include <vector>

#include "cluster/assigner.hpp"
#include "cluster/dataset.hpp"

namespace nearmost {

class Means {
 public:
  /// `tolerances` are by problem, as CentreUpdate takes them.
  Means(Call& call, const Dataset& data, int64_t k, std::vector<double> tolerances);

  /// Moves the centres to the means of the assigner's clusters, and starts its census.
  void move(Centres& centres, Assigner& assigner);

  /// A problem's centres then stay where they are.
  void freeze(int64_t problem);

  /// Of the last move, on the device.
  const float* shifts() const { return update_.shifts; }

 private:
  Call& call_;
  Tally tally_;
  CentreUpdate update_;
  std::vector<double> tolerances_;
  std::shared_ptr<double> uploaded_tolerances_;
  std::vector<Buffer> owners_;
};

/// Each problem's mean variance of a column, in frame units, with every row weighing the same.
/// Under cosine it is that of the unit rows about their mean direction. It spoils the labels.
std::vector<double> mean_variances(Call& call, const Dataset& data, Assigner& assigner);

}  // namespace nearmost
