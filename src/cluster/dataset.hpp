// The rows and the centres of a batch of k-means problems, on a call's device.
#pragma once

#include <string_view>
#include <vector>

#include "backends/centroids.hpp"
#include "core/random.hpp"
#include "ops/frame.hpp"
#include "ops/inspect.hpp"
#include "runtime/staging.hpp"

namespace nearmost {

struct Dataset {
  Points rows;
  Formula formula;  ///< euclidean or cosine
  Range range;
  Weights weights;
  bool is_weighted = false;
  double least_weight = 1;    ///< that is not zero, scaled as the weights are
  int64_t first_problem = 0;  ///< of the caller's batch, in which each has its own random numbers
  std::vector<Buffer> owners;

  DType centre_type() const { return result_type(rows.values.dtype); }

  void place_in(Call& call, const OwnedFrames& frames);
  /// `given` is the range of the weights.
  void scale_weights(const Range& given);
};

inline Formula clustering_formula(Metric metric) {
  return {metric == Metric::cosine ? metric : Metric::euclidean};
}

/// `rows` are those of `problems` problems, one after the other. Throws if one is not finite,
/// counting them from `first_row`.
Dataset make_dataset(Call& call, std::string_view name, const Resident& rows, int64_t problems,
                     Metric metric, int64_t first_row = 0);

/// Of a column of float64. Throws if a weight is negative or not finite.
Range range_of_weights(Call& call, NamedRows column);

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
