// Tries each start that the options ask for on a population, and measures the outcome.
#pragma once

#include <optional>

#include "cluster/population.hpp"
#include "nearmost/cluster.hpp"

namespace nearmost {

/// The positions of the seed's independent streams.
enum RandomStream : uint8_t { kSampling, kSeeding, kReseeding };

/// Leaves each problem's best centres in `centres`, and every row labelled by them. The outcomes
/// have no inertia.
std::vector<KMeansOutcome> train(Call& call, Population& population, const KMeansOptions& options,
                                 const std::optional<Input>& first_centres, Centres& centres);

/// The rows are labelled by `centres`. `counts` is room for the clusters' sizes, on the device.
void conclude(Call& call, Population& population, const Centres& centres, Metric metric,
              void* counts, std::vector<KMeansOutcome>& outcomes);

/// Sets the whole fit's outcome from its problems'.
void sum_up(KMeansFit& fit);

}  // namespace nearmost
