// kmeans: tries each start on the training rows, and labels every row by the best.
#include <algorithm>
#include <numeric>

#include "cluster/lloyd.hpp"
#include "cluster/means.hpp"
#include "cluster/request.hpp"
#include "cluster/seeding.hpp"
#include "runtime/choice.hpp"
#include "runtime/output.hpp"

namespace nearmost {
namespace {

/// The positions of the seed's independent streams.
enum Stream : uint8_t { kSampling, kSeeding, kReseeding };

class Trainer {
 public:
  Trainer(Call& call, const Dataset& data, Assigner& assigner, const KMeansOptions& options)
      : call_(call),
        data_(data),
        assigner_(assigner),
        options_(options),
        tolerances_(options.tol > 0 && options.max_iter > 0
                        ? mean_variances(call, data, assigner)
                        : std::vector<double>(data.rows.problems)) {
    for (double& tolerance : tolerances_) tolerance *= options.tol;
  }

  std::vector<KMeansOutcome> train_from(const Input& given, Centres& centres) {
    const Resident first = load_centres(call_, given, data_);
    std::vector<int64_t> all(first.matrix.count);
    std::iota(all.begin(), all.end(), 0);
    centres.copy_rows(call_, first.matrix, all);
    return iterate(0, centres);
  }

  std::vector<KMeansOutcome> train(int64_t start, Centres& centres) {
    const Random random = Random(options_.seed).at(kSeeding).at(start);
    if (std::get<Init>(options_.init) == Init::random) {
      seed_at_random(call_, data_, centres, random);
    } else {
      seed_greedily(call_, data_, assigner_, centres, random);
    }
    return iterate(start, centres);
  }

  /// Keeps each problem's best start. The labels are then those of the last.
  std::vector<KMeansOutcome> train_several(Centres& best) {
    const int64_t k = best.count();
    std::vector<KMeansOutcome> kept(data_.rows.problems);
    Centres tried(call_, data_, k);
    RowCosts costs(call_, data_);
    for (int64_t start = 0; start < options_.n_init; ++start) {
      const std::vector<KMeansOutcome> outcomes = train(start, tried);
      assigner_.measure(tried, {.costs = costs.values()});
      const std::vector<double> totals = costs.totals();
      std::vector<int64_t> sources(data_.rows.problems * k, -1);
      for (int64_t problem = 0; problem < data_.rows.problems; ++problem) {
        if (start > 0 && totals[problem] >= kept[problem].inertia) continue;
        kept[problem] = outcomes[problem];
        kept[problem].inertia = totals[problem];
        std::iota(&sources[problem * k], &sources[problem * k] + k, problem * k);
      }
      best.copy_rows(call_, tried.points().values, sources);
    }
    return kept;
  }

 private:
  std::vector<KMeansOutcome> iterate(int64_t start, Centres& centres) {
    return run_lloyd(
        call_, data_, assigner_, centres,
        {options_.max_iter, tolerances_, Random(options_.seed).at(kReseeding).at(start),
         static_cast<double>(start) * static_cast<double>(options_.max_iter)});
  }

  Call& call_;
  const Dataset& data_;
  Assigner& assigner_;
  const KMeansOptions& options_;
  std::vector<double> tolerances_;
};

class Fitting {
 public:
  Fitting(Call& call, const ClusterRequest& request, int64_t k, const KMeansOptions& options)
      : call_(call),
        request_(request),
        options_(options),
        k_(k),
        data_(request.load(call)),
        centres_(output({k, data_.rows.values.width}, data_.centre_type())),
        labels_(output({data_.rows.count}, DType::int64)),
        distances_(output({data_.rows.count}, data_.centre_type())),
        counts_(output({k}, DType::int64)) {}

  KMeansFit run() {
    const int64_t width = data_.rows.values.width;
    const Resident values{
        {centres_.data(), data_.centre_type(), data_.rows.problems * k_, width, width}, nullptr};
    auto* labels = static_cast<int64_t*>(labels_.data());
    const bool is_sampled = options_.max_samples && *options_.max_samples < data_.rows.count;
    KMeansFit fit;
    if (is_sampled) {
      const Dataset sample =
          sample_of(call_, data_, *options_.max_samples, Random(options_.seed).at(kSampling));
      Assigner assigner(call_, sample, options_.path, labels);
      fit.problems = train(sample, assigner, values);
    }
    Assigner assigner(call_, data_, options_.path, labels);
    if (!is_sampled) fit.problems = train(data_, assigner, values);
    const Centres centres(data_, values);
    if (is_sampled || has_several_starts()) assigner.label_all(centres);
    conclude(assigner, centres, fit);
    return fit;
  }

 private:
  Output output(const Shape& inner, DType dtype) const {
    return {call_, request_.shape_of(inner), dtype, request_.data().memory};
  }

  bool has_several_starts() const { return options_.n_init > 1 && !request_.first_centres(); }

  std::vector<KMeansOutcome> train(const Dataset& data, Assigner& assigner,
                                   const Resident& values) const {
    Trainer trainer(call_, data, assigner, options_);
    Centres centres(data, values);
    if (request_.first_centres()) return trainer.train_from(*request_.first_centres(), centres);
    return has_several_starts() ? trainer.train_several(centres) : trainer.train(0, centres);
  }

  void conclude(Assigner& assigner, const Centres& centres, KMeansFit& fit) {
    data_.weights.units = nullptr;  // a zero row's distance counts too
    RowCosts costs(call_, data_);
    call_.queue().fill(counts_.data(), 0, centres.points().values.count * int64_t{sizeof(int64_t)});
    assigner.measure(centres, {.costs = costs.values(),
                               .in_frame_units = false,
                               .distances = distances_.data(),
                               .squares_distances = options_.metric == Metric::sqeuclidean,
                               .counts = static_cast<uint64_t*>(counts_.data())});
    const std::vector<double> totals = costs.totals();
    fit.converged = true;
    for (std::size_t problem = 0; problem < totals.size(); ++problem) {
      KMeansOutcome& outcome = fit.problems[problem];
      outcome.inertia = totals[problem] / data_.weights.scale;
      fit.inertia += outcome.inertia;
      fit.iterations = std::max(fit.iterations, outcome.iterations);
      fit.converged = fit.converged && outcome.converged;
    }
    fit.metric = options_.metric;
    fit.centers = centres_.deliver();
    fit.labels = labels_.deliver();
    fit.distances = distances_.deliver();
    fit.counts = counts_.deliver();
  }

  Call& call_;
  const ClusterRequest& request_;
  const KMeansOptions& options_;
  int64_t k_;
  Dataset data_;
  Output centres_;
  Output labels_;
  Output distances_;
  Output counts_;
};

}  // namespace

KMeansFit kmeans(const ArrayView& data, int64_t k, const KMeansOptions& options) {
  constexpr double kMostProgress = 0x1p62;
  const ClusterRequest request(data, k, options);
  const Input& input = request.data();
  const double starts = request.first_centres() ? 1 : static_cast<double>(options.n_init);
  const double passes =
      starts * static_cast<double>(std::min(options.max_iter, kExpectedIterations)) + 1;
  const Job job{data.memory, assignment_cost_of(input.matrix, k, passes),
                static_cast<int64_t>(
                    std::min(starts * static_cast<double>(options.max_iter) + 1, kMostProgress))};
  KMeansFit fit;
  const Stats stats = run_on_device(
      options.call, job, [&](Call& call) { fit = Fitting(call, request, k, options).run(); });
  fit.stats = stats;
  return fit;
}

}  // namespace nearmost
