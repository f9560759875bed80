// Tries each start that the options ask for on a population, and measures the outcome.
#include "cluster/training.hpp"

#include <algorithm>
#include <numeric>

#include "cluster/lloyd.hpp"
#include "cluster/means.hpp"
#include "cluster/request.hpp"
#include "cluster/seeding.hpp"

namespace nearmost {
namespace {

class Trainer {
 public:
  Trainer(Call& call, Population& population, const KMeansOptions& options)
      : call_(call),
        population_(population),
        data_(population.data()),
        options_(options),
        tolerances_(options.tol > 0 && options.max_iter > 0
                        ? mean_variances(call, population)
                        : std::vector<double>(data_.rows.problems)) {
    for (double& tolerance : tolerances_) tolerance *= options.tol;
  }

  std::vector<KMeansOutcome> train_from(const Input& given, Centres& centres) {
    const Resident first = load_centres(call_, given, data_);
    std::vector<int64_t> all(first.matrix.count);
    std::ranges::iota(all, 0);
    centres.copy_rows(call_, first.matrix, all);
    return iterate(0, centres);
  }

  std::vector<KMeansOutcome> train(int64_t start, Centres& centres) {
    const Random random = Random(options_.seed).at(kSeeding).at(start);
    const bool is_random = std::get<Init>(options_.init) == Init::random;
    (is_random ? seed_at_random : seed_greedily)(call_, population_, centres, random);
    return iterate(start, centres);
  }

  /// Keeps each problem's best start.
  std::vector<KMeansOutcome> train_several(Centres& best) {
    const int64_t k = best.count();
    std::vector<KMeansOutcome> kept(data_.rows.problems);
    Centres tried(call_, data_, k);
    for (int64_t start = 0; start < options_.n_init; ++start) {
      const std::vector<KMeansOutcome> outcomes = train(start, tried);
      const std::vector<double> totals = population_.price(tried, {});
      std::vector<int64_t> sources(data_.rows.problems * k, -1);
      for (int64_t problem = 0; problem < data_.rows.problems; ++problem) {
        if (start > 0 && totals[problem] >= kept[problem].inertia) continue;
        kept[problem] = outcomes[problem];
        kept[problem].inertia = totals[problem];
        std::iota(&sources[problem * k], &sources[problem * k] + k, problem * k);
      }
      best.copy_rows(call_, tried.points().values, sources);
    }
    population_.label_all(best);
    return kept;
  }

 private:
  std::vector<KMeansOutcome> iterate(int64_t start, Centres& centres) {
    return run_lloyd(
        call_, population_, centres,
        {options_.max_iter, tolerances_, Random(options_.seed).at(kReseeding).at(start),
         static_cast<double>(start) * static_cast<double>(options_.max_iter)});
  }

  Call& call_;
  Population& population_;
  const Dataset& data_;
  const KMeansOptions& options_;
  std::vector<double> tolerances_;
};

}  // namespace

std::vector<KMeansOutcome> train(Call& call, Population& population, const KMeansOptions& options,
                                 const std::optional<Input>& first_centres, Centres& centres) {
  Trainer trainer(call, population, options);
  if (first_centres) return trainer.train_from(*first_centres, centres);
  return options.n_init > 1 ? trainer.train_several(centres) : trainer.train(0, centres);
}

void conclude(Call& call, Population& population, const Centres& centres, Metric metric,
              void* counts, std::vector<KMeansOutcome>& outcomes) {
  call.queue().fill(counts, 0, centres.points().values.count * int64_t{sizeof(int64_t)});
  const std::vector<double> totals =
      population.conclude(centres, {metric == Metric::sqeuclidean, static_cast<uint64_t*>(counts)});
  for (std::size_t problem = 0; problem < totals.size(); ++problem)
    outcomes[problem].inertia = totals[problem] / population.data().weights.scale;
}

void sum_up(KMeansFit& fit) {
  fit.converged = true;
  for (const KMeansOutcome& outcome : fit.problems) {
    fit.inertia += outcome.inertia;
    fit.iterations = std::max(fit.iterations, outcome.iterations);
    fit.converged = fit.converged && outcome.converged;
  }
}

}  // namespace nearmost
