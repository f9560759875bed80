// Checks the arguments of k-means, and brings them to a call's device.
#pragma once

#include <optional>

#include "cluster/dataset.hpp"
#include "nearmost/cluster.hpp"

namespace nearmost {

/// Throws unless k-means can use it.
void check_clustering_metric(Metric metric);

/// Throws if a problem has more rows than a kernel can number.
void check_row_count(std::string_view name, int64_t rows);

/// Centres as the dataset's type holds them. Throws if one is not finite, or under cosine is zero.
Resident load_centres(Call& call, const Input& centres, const Dataset& data);

class ClusterRequest {
 public:
  ClusterRequest(const ArrayView& data, int64_t k, const KMeansOptions& options);

  const Input& data() const { return data_; }
  const std::optional<Input>& first_centres() const { return first_centres_; }

  /// `inner`, after the batch's axis if there is one.
  Shape shape_of(const Shape& inner) const;

  Dataset load(Call& call) const;

 private:
  Shape batch_;
  Input data_;
  Metric metric_;
  std::optional<Input> weights_;
  std::optional<Input> first_centres_;
};

}  // namespace nearmost
