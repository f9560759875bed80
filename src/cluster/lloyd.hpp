// Lloyd's algorithm, for every back end.
#pragma once

#include <vector>

#include "cluster/population.hpp"
#include "nearmost/cluster.hpp"

namespace nearmost {

struct LloydRun {
  int64_t most_iterations = 0;
  std::vector<double> tolerances;  ///< by problem: of the squared shifts' sum, in frame units
  Random random{0};
  double progress_before = 0;  ///< to which each iteration adds 1
};

/// Moves the centres until each problem converges or runs out of iterations. The labels then belong
/// to the centres as they are left. The outcomes have no inertia.
std::vector<KMeansOutcome> run_lloyd(Call& call, Population& population, Centres& centres,
                                     const LloydRun& run);

}  // namespace nearmost
