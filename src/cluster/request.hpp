// Checks the arguments of k-means, and brings them to a call's device.
#pragma once

#include <optional>

#include "cluster/population.hpp"
#include "nearmost/cluster.hpp"
#include "runtime/choice.hpp"

namespace nearmost {

/// Throws unless k-means can use it.
void check_clustering_metric(Metric metric);

/// Throws if a problem has more rows than a kernel can number.
void check_row_count(std::string_view name, int64_t rows);

/// Centres as the dataset's type holds them. Throws if one is not finite, or under cosine is zero.
Resident load_centres(Call& call, const Input& centres, const Dataset& data);

/// An array's elements as one column.
Input column_of(std::string_view name, const ArrayView& array);

/// What the device needs to cluster all of these rows at once.
int64_t bytes_to_cluster(const Call& call, const Input& rows);

/// How many of the rows' equal problems the device can take at once, each with so many more bytes.
/// It is at least one.
int64_t problems_at_once(Call& call, const Input& rows, int64_t problems, int64_t beside);

/// As errors name some problems of a batch: "data[3]" or "data[3:7]".
std::string name_of_part(std::string_view name, int64_t first, int64_t count);

class ClusterRequest {
 public:
  ClusterRequest(const ArrayView& data, int64_t k, const KMeansOptions& options);

  /// They are valid as long as the request.
  Input data() const { return input_of(data_name_, data_); }
  std::optional<Input> weights() const;
  std::optional<Input> first_centres() const;

  Metric metric() const { return metric_; }
  int64_t first_problem() const { return first_problem_; }
  int64_t problems() const { return batch_.empty() ? 1 : batch_[0]; }
  /// Of each problem.
  int64_t rows() const { return data_.shape[batch_.size()]; }
  /// `inner`, after the batch's axis if there is one.
  Shape shape_of(const Shape& inner) const;
  Job job(int64_t k, const KMeansOptions& options) const;

  /// Some of the batch's problems.
  ClusterRequest part(int64_t first, int64_t count) const;
  /// With other rows, which are dense, and their weights on the host or null.
  ClusterRequest with_rows(const Input& rows, const double* weights) const;

  Dataset load(Call& call) const;
  /// Throws if all of a problem's weights are 0.
  void check_some_weight(Population& population) const;

 private:
  Shape batch_;
  ArrayView data_;
  Metric metric_;
  std::optional<ArrayView> weights_;
  std::optional<ArrayView> first_centres_;
  int64_t first_problem_ = 0;
  std::string data_name_ = "data";
  std::string weights_name_ = "weights";
  std::string init_name_ = "init";
};

}  // namespace nearmost
