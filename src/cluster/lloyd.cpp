// Lloyd's algorithm, for every back end and every population. Of each iteration only a census of a
// few numbers comes to the host.
#include "cluster/lloyd.hpp"

#include <algorithm>

#include "cluster/means.hpp"
#include "cluster/seeding.hpp"

namespace nearmost {

std::vector<KMeansOutcome> run_lloyd(Call& call, Population& population, Centres& centres,
                                     const LloydRun& run) {
  const int64_t problems = population.data().rows.problems;
  std::vector<KMeansOutcome> outcomes(problems);
  int64_t unfinished = problems;
  Means means(call, population, centres.count(), run.tolerances);
  Reseeder reseeder(call, population, run.random);

  population.label_all(centres);
  for (int64_t iteration = 1; iteration <= run.most_iterations && unfinished > 0; ++iteration) {
    means.move(centres);
    const std::vector<Census> census = population.screen(centres, means.shifts());
    const std::vector<bool> is_reseeded = reseeder.reseed(census, means.shifts(), centres);
    if (std::ranges::contains(is_reseeded, true)) {
      population.label_all(centres);
    } else {
      population.label_listed(centres);
    }

    for (int64_t problem = 0; problem < problems; ++problem) {
      KMeansOutcome& outcome = outcomes[problem];
      if (outcome.converged) continue;
      outcome.iterations = iteration;
      outcome.converged = !is_reseeded[problem] && census[problem].movement <= kWholeMovement;
      if (!outcome.converged) continue;
      means.freeze(problem);
      --unfinished;
    }
    ++call.stats().iterations;
    call.advance(run.progress_before + static_cast<double>(iteration));
  }
  return outcomes;
}

}  // namespace nearmost
