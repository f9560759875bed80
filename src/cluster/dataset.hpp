// The rows and the centres of a batch of k-means problems, on a call's device.
#pragma once

#include <string_view>
#include <vector>

#include "backends/centroids.hpp"
#include "core/random.hpp"
#include "ops/route.hpp"
#include "runtime/staging.hpp"

namespace nearmost {

struct Dataset {
  Points rows;
  Formula formula;  ///< euclidean or cosine
  Range range;
  Weights weights;
  double least_weight = 1;  ///< that is not zero, scaled as the weights are
  std::vector<Buffer> owners;

  DType centre_type() const { return result_type(rows.values.dtype); }
};

/// `rows` are those of `problems` problems, one after the other. Throws if one is not finite.
Dataset make_dataset(Call& call, std::string_view name, const Resident& rows, int64_t problems,
                     Metric metric);

/// `weights` are dense float64, by row number. Throws if one is negative or not finite.
void add_weights(Call& call, Dataset& data, const Resident& weights);

/// `count` different numbers below `rows`, in order.
std::vector<int64_t> choose_evenly(Call& call, int64_t rows, int64_t count, Random random);

/// `count` different rows of each problem, by number and in order. A row's chance is in proportion
/// to its weight if `by_weight`, and else equal; a row that weighs nothing is taken last.
std::vector<int64_t> choose_rows(Call& call, const Dataset& data, int64_t count, Random random,
                                 bool by_weight);

/// `count` rows of each problem, with their weights.
Dataset sample_of(Call& call, const Dataset& data, int64_t count, Random random);

/// The same number of centres for each problem of a dataset.
class Centres {
 public:
  /// They start at zero.
  Centres(Call& call, const Dataset& data, int64_t count);
  /// `values` are dense, and of the dataset's type for centres.
  Centres(const Dataset& data, Resident values);

  const Points& points() const { return points_; }
  Resident values() const { return {points_.values, owner_}; }
  int64_t count() const { return points_.count; }

  /// Makes centre i a copy of row `sources[i]`, unless that is -1. Under cosine the copy has unit
  /// length.
  void copy_rows(Call& call, const Matrix& rows, const std::vector<int64_t>& sources);

  /// Lets only the first few centres of each problem take part, until any is next copied.
  void set_live(Call& call, const std::vector<int32_t>& live);

 private:
  Points points_;
  Buffer owner_;
  std::shared_ptr<int32_t> live_;
};

}  // namespace nearmost
