// Lloyd's algorithm, for every back end. Rows, labels and centres stay on the device; only a census
// of a few numbers comes back.
#include "cluster/lloyd.hpp"

#include <algorithm>

#include "cluster/means.hpp"
#include "cluster/seeding.hpp"

namespace nearmost {

std::vector<KMeansOutcome> run_lloyd(Call& call, const Dataset& data, Assigner& assigner,
                                     Centres& centres, const LloydRun& run) {
  std::vector<KMeansOutcome> outcomes(data.rows.problems);
  int64_t unfinished = data.rows.problems;
  Means means(call, data, centres.count(), run.tolerances);
  Reseeder reseeder(call, data, run.random);

  assigner.label_all(centres);
  for (int64_t iteration = 1; iteration <= run.most_iterations && unfinished > 0; ++iteration) {
    means.move(centres, assigner);
    const std::vector<Census> census = assigner.screen(centres, means.shifts());
    const std::vector<bool> is_reseeded =
        reseeder.reseed(census, means.shifts(), assigner, centres);
    if (std::find(is_reseeded.begin(), is_reseeded.end(), true) != is_reseeded.end()) {
      assigner.label_all(centres);
    } else {
      assigner.label_listed(centres);
    }

    for (int64_t problem = 0; problem < data.rows.problems; ++problem) {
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
