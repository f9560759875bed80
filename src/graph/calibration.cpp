// Which beam gives a recall, measured on sample queries against exact search.
#include "graph/calibration.hpp"

#include <algorithm>
#include <cmath>

#include "cluster/dataset.hpp"
#include "core/element.hpp"
#include "graph/walk.hpp"

namespace nearmost {
namespace {

// More samples need less margin, and make the first search for a k wait longer.
constexpr int64_t kSamples = 1000;
constexpr double kStandardErrors = 1.5;
constexpr double kBeamGrowth = 1.2;
// Too few rows to sample, and too few for a walk to pay.
constexpr int64_t kFewRows = 2 * kSamples;

/// Searches for the samples, exactly or by walking, on a call of its own so that the caller's
/// figures stay its own.
class Trial {
 public:
  Trial(Call& outer, const IndexedRows& rows, const Resident& given, int64_t k, Random random)
      : options_{.stream = outer.options().stream,
                 .progress = [&outer](int64_t, int64_t) { outer.advance(0); }},
        call_(outer.backend(), options_, 1),
        rows_(rows),
        is_held_out_(given.matrix.count == 0),
        count_(is_held_out_ ? kSamples : given.matrix.count),
        k_(k),
        distances_(call_.allocate<double>(count_ * k, Use::scratch)) {
    search_.queries = is_held_out_ ? rows.matrix() : given.matrix;
    search_.formula = rows.formula();
    search_.float64_result = true;
    search_.report = {.distances = distances_.get(), .stride = k, .columns = k};
    search_.only = Selection{0, count_};
    if (!is_held_out_) return;
    own_ = call_.upload(choose_evenly(call_, rows.matrix().count, count_, random));
    gathered_ = gather(call_, rows.matrix(), Selection{0, count_, own_.get()});
    search_.queries = gathered_.matrix;
    search_.exclusions.ids = {own_.get(), DType::int64, count_, 1, 1};
  }

  std::vector<double> true_farthest() {
    const Problem problem{count_, rows_.matrix().count,  rows_.matrix().width, k_,
                          1,      search_.formula.metric};
    search_.path = choose_path(Path::automatic, problem, call_.traits(), false);
    search_exactly(call_, rows_.segments(), search_);
    const std::vector<double> all = call_.download(distances_.get(), count_ * k_);
    std::vector<double> farthest;
    for (int64_t i = 1; i <= count_; ++i) farthest.push_back(all[i * k_ - 1]);
    return farthest;
  }

  /// Returns the recall less its sampling error, and the rows that a walk compares.
  std::pair<double, double> walk(const Graph& graph, int beam,
                                 const std::vector<double>& farthest) {
    search_by_walking(call_, graph, search_,
                      {beam, is_held_out_ ? OwnNode::is_held_out : OwnNode::none, {}, false});
    const std::vector<double> found = call_.download(distances_.get(), count_ * k_);
    double sum = 0;
    double squares = 0;
    for (int64_t i = 0; i < count_; ++i) {
      const double* first = &found[i * k_];
      const double recall =
          static_cast<double>(std::upper_bound(first, first + k_, farthest[i]) - first) /
          static_cast<double>(k_);
      sum += recall;
      squares += recall * recall;
    }
    const auto count = static_cast<double>(count_);
    const double variance = std::max(squares / count - sum * sum / count / count, 0.0);
    // Samples that all succeed still cannot vouch for every query.
    const double error = std::sqrt(variance / count) + 0.5 / count / static_cast<double>(k_);
    return {sum / count - kStandardErrors * error,
            static_cast<double>(call_.stats().rows_compared) / count};
  }

 private:
  CallOptions options_;
  Call call_;
  const IndexedRows& rows_;
  bool is_held_out_;
  int64_t count_;
  int64_t k_;
  std::shared_ptr<double> distances_;
  std::shared_ptr<int64_t> own_;
  Resident gathered_;
  ExactSearch search_;
};

}  // namespace

std::optional<int> Calibration::beam_for(Call& call, const IndexedRows& rows, const Graph& graph,
                                         const Problem& problem, double recall) {
  if (recall >= 1 || problem.rows <= kFewRows || problem.queries == 0) return std::nullopt;
  const double exactly = exact_seconds(problem, call.traits());
  const auto pays = [&](double compared) {
    return walking_seconds(graph, compared, problem.queries, call.traits()) < exactly;
  };
  // A walk compares at least this many rows for each place in its beam.
  const double least_compared = graph.mean_degree() / 8;
  // Each row that a query may not return can take a place.
  const int64_t k = problem.k;
  for (auto beam = std::max<int64_t>(k + 1, kNarrowestBeam);
       beam + problem.excluded <= kWidestBeam &&
       pays(least_compared * static_cast<double>(beam + problem.excluded));
       beam = static_cast<int64_t>(static_cast<double>(beam) * kBeamGrowth) + 1) {
    const Point point = point_of(call, rows, graph, k, static_cast<int>(beam));
    if (!pays(point.compared)) break;
    if (point.recall < recall) continue;
    // Excluded rows may be the very nearest, and the rest then as hard to find as for a larger k.
    const int64_t widened = beam * problem.needed() / k;
    return widened <= kWidestBeam ? std::optional<int>(widened) : std::nullopt;
  }
  return std::nullopt;
}

/// The lock is not held while searching, since that calls the caller's progress function. Two
/// threads may then measure the same point, and find the same.
Calibration::Point Calibration::point_of(Call& call, const IndexedRows& rows, const Graph& graph,
                                         int64_t k, int beam) {
  std::vector<double> farthest;
  {
    const std::lock_guard lock(mutex_);
    const Curve& curve = curves_[k];
    for (const Point& point : curve.points) {
      if (point.beam == beam) return point;
    }
    farthest = curve.farthest;
  }
  Trial trial(call, rows, queries_, k, Random(seed_));
  if (farthest.empty()) farthest = trial.true_farthest();
  const auto [recall, compared] = trial.walk(graph, beam, farthest);
  const std::lock_guard lock(mutex_);
  curves_[k].farthest = farthest;
  return curves_[k].points.emplace_back(Point{beam, recall, compared});
}

}  // namespace nearmost
