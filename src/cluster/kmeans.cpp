// kmeans: brings as many problems to the device as it has room for, trains each on its rows or on a
// sample, and labels every row.
#include <algorithm>

#include "cluster/request.hpp"
#include "cluster/sampling.hpp"
#include "cluster/scattered.hpp"
#include "cluster/shard.hpp"
#include "cluster/training.hpp"
#include "runtime/afar.hpp"
#include "runtime/choice.hpp"

namespace nearmost {
namespace {

/// A request's rows as a population: on the device if they fit, and else as a shard.
class Rows {
 public:
  /// With no `results`, labels are kept only as long as the rows.
  Rows(Call& call, const ClusterRequest& request, Path path, std::optional<RowResults> results) {
    const Input data = request.data();
    const int64_t count = data.matrix.count;
    if (request.problems() == 1 && !call.fits(bytes_to_cluster(call, data))) {
      shard_.emplace(call, data, request.weights());
      population_ = std::make_unique<Scattered>(
          call, data.matrix, request.metric(), path, request.first_problem(),
          [this, results](const ShardStep& step) { return shard_->take(step, results); });
    } else if (results) {
      population_ = std::make_unique<Present>(
          call, request.load(call), path,
          static_cast<int64_t*>(results->labels.part(results->first, count)),
          results->distances.part(results->first, count));
    } else {
      labels_ = call.allocate<int64_t>(count, Use::scratch);
      population_ = std::make_unique<Present>(call, request.load(call), path, labels_.get());
    }
    request.check_some_weight(*population_);
  }

  Population& population() const { return *population_; }

 private:
  std::optional<ShardRows> shard_;
  std::shared_ptr<int64_t> labels_;
  std::unique_ptr<Population> population_;
};

class Fitting {
 public:
  Fitting(Call& call, const ClusterRequest& request, int64_t k, const KMeansOptions& options)
      : call_(call),
        request_(request),
        options_(options),
        k_(k),
        width_(request.data().matrix.width),
        dtype_(result_type(request.data().matrix.dtype)),
        centres_(output({k, width_}, dtype_)),
        labels_(output({request.rows()}, DType::int64)),
        distances_(output({request.rows()}, dtype_)),
        counts_(output({k}, DType::int64)) {}

  KMeansFit run() {
    // The centres, their codes, the trial ones and their sums.
    constexpr int64_t kCentreValueBytes = 64;
    const int64_t problems = request_.problems();
    const int64_t at_once =
        problems_at_once(call_, request_.data(), problems, k_ * (width_ + 1) * kCentreValueBytes);
    KMeansFit fit;
    for (int64_t first = 0; first < problems; first += at_once) {
      const int64_t count = std::min(at_once, problems - first);
      const double share = static_cast<double>(count) / static_cast<double>(problems);
      call_.count_progress_from(static_cast<double>(call_.total()) * static_cast<double>(first) /
                                    static_cast<double>(problems),
                                share);
      const std::vector<KMeansOutcome> outcomes = solve(request_.part(first, count));
      fit.problems.insert(fit.problems.end(), outcomes.begin(), outcomes.end());
    }
    sum_up(fit);
    fit.metric = options_.metric;
    fit.centers = centres_.deliver();
    fit.labels = labels_.deliver();
    fit.distances = distances_.deliver();
    fit.counts = counts_.deliver();
    return fit;
  }

 private:
  Output output(const Shape& inner, DType dtype) const {
    return {call_, request_.shape_of(inner), dtype, request_.data().memory};
  }

  std::vector<KMeansOutcome> solve(const ClusterRequest& part) {
    const int64_t first = part.first_problem() * k_;
    const int64_t count = part.problems() * k_;
    const Resident values{
        {centres_.part(first * width_, count * width_), dtype_, count, width_, width_}, nullptr};
    const Rows all(call_, part, options_.path,
                   RowResults{labels_, distances_, part.first_problem() * part.rows()});
    Population& population = all.population();
    Centres centres(population.data(), values);
    std::vector<KMeansOutcome> outcomes;
    if (options_.max_samples && *options_.max_samples < part.rows()) {
      outcomes = train_on_sample(part, population, values);
      population.label_all(centres);
    } else {
      outcomes = train(call_, population, options_, part.first_centres(), centres);
    }
    conclude(call_, population, centres, options_.metric, counts_.part(first, count), outcomes);
    return outcomes;
  }

  std::vector<KMeansOutcome> train_on_sample(const ClusterRequest& part, Population& all,
                                             const Resident& values) const {
    const std::vector<int64_t> chosen =
        choose_rows(call_, all, *options_.max_samples, Random(options_.seed).at(kSampling), false);
    std::vector<double> weights = all.weights();
    for (std::size_t i = 0; i < chosen.size() && !weights.empty(); ++i)
      weights[i] = weights[chosen[i]];
    const Matrix& present = all.data().rows.values;
    const Resident source = present.data != nullptr ? Resident{present, nullptr}
                                                    : reach(call_, part.data(), present.dtype,
                                                            Present::bytes_per_row(call_, width_));
    const Resident rows = gather_anywhere(call_, source.matrix, chosen,
                                          Present::bytes_per_row(call_, width_), Use::scratch);
    const ClusterRequest request = part.with_rows(input_of(call_, "data", rows.matrix),
                                                  weights.empty() ? nullptr : weights.data());
    const Rows sample(call_, request, options_.path, std::nullopt);
    Centres centres(sample.population().data(), values);
    return train(call_, sample.population(), options_, part.first_centres(), centres);
  }

  Call& call_;
  const ClusterRequest& request_;
  const KMeansOptions& options_;
  int64_t k_;
  int64_t width_;
  DType dtype_;
  Output centres_;
  Output labels_;
  Output distances_;
  Output counts_;
};

}  // namespace

KMeansFit kmeans(const ArrayView& data, int64_t k, const KMeansOptions& options) {
  const ClusterRequest request(data, k, options);
  KMeansFit fit;
  const Stats stats = run_on_device(options.call, request.job(k, options), [&](Call& call) {
    fit = Fitting(call, request, k, options).run();
  });
  fit.stats = stats;
  return fit;
}

}  // namespace nearmost
