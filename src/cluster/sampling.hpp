// Chooses some of a population's rows at random.
#pragma once

#include <vector>

#include "cluster/population.hpp"

namespace nearmost {

/// `count` different rows of each problem, by number and in order. A row's chance is in proportion
/// to its weight if `by_weight`, and else equal; a row that weighs nothing is taken last.
std::vector<int64_t> choose_rows(Call& call, Population& population, int64_t count, Random random,
                                 bool by_weight);

/// `count` different numbers below `rows`, in order.
std::vector<int64_t> choose_evenly(Call& call, int64_t rows, int64_t count, Random random);

}  // namespace nearmost
