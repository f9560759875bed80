// The rows that are clustered, as seeding and Lloyd's algorithm see them: labelled, summed, priced
// and drawn from, whether they are on the device or spread over shards.
#pragma once

#include <vector>

#include "cluster/dataset.hpp"
#include "cluster/plan.hpp"

namespace nearmost {

enum class Weighing : uint8_t {
  usual,  ///< as given, but under cosine a zero row weighs nothing
  equal,  ///< the same, with every weight 1
  given,  ///< a zero row's too
};

/// How a row's cost follows from its distance to its own centre. See Residuals.
struct Costing {
  Weighing weighing = Weighing::usual;
  bool in_frame_units = true;
  bool keeps_lesser = false;
  bool forgives_rounding = false;
};

/// What a fit's last pass finds, besides its totals.
struct Conclusion {
  bool squares_distances = false;
  uint64_t* counts = nullptr;  ///< on the device; added to
};

/// Row numbers, by problem.
using Picks = std::vector<std::vector<int64_t>>;

class Population {
 public:
  Population() = default;
  Population(const Population&) = delete;
  Population& operator=(const Population&) = delete;
  virtual ~Population() = default;

  /// Its shapes, frames and ranges. The rows themselves may be elsewhere.
  virtual const Dataset& data() const = 0;

  /// Owes nothing to earlier labels.
  virtual void label_all(const Centres& centres) = 0;
  virtual void label_all_zero() = 0;
  /// Zeroed and on the device, for the update that moves the centres.
  virtual Census* start_census() = 0;
  /// Notes how far that update moved them, and reads the census.
  virtual std::vector<Census> screen(const Centres& centres, const float* shifts) = 0;
  /// Labels again the rows for which those shifts may matter.
  virtual void label_listed(const Centres& centres) = 0;

  /// Brings the sums up to date with the labels. If `is_first` they are zero, and else as the last
  /// tally left them.
  virtual void tally(const ClusterSums& sums, Weighing weighing, bool is_first) = 0;

  /// Both set each row's cost and return each problem's weighted total, with the weights scaled as
  /// the dataset has them. `weigh` makes every cost 1.
  virtual std::vector<double> weigh(Weighing weighing) = 0;
  virtual std::vector<double> price(const Centres& centres, const Costing& costing) = 0;
  /// As `price`, for the inertia. It also leaves each row's label and distance in the results.
  virtual std::vector<double> conclude(const Centres& centres, const Conclusion& conclusion) = 0;

  /// One round of k-means++ on the present costs. It picks at most as many rows as are `wanted`,
  /// and none only if that or the total is 0.
  virtual Picks pick(std::vector<int32_t> wanted, PoolPlan plan, Random random) = 0;

  /// Makes centre i a copy of row `sources[i]`, unless that is -1.
  virtual void copy_rows(Centres& centres, const std::vector<int64_t>& sources) = 0;
  /// On the host, as given. Empty if there are none.
  virtual std::vector<double> weights() = 0;
};

}  // namespace nearmost
