// Which beam gives a recall, measured on sample queries against exact search.
#include "graph/calibration.hpp"

#include <algorithm>
#include <cmath>

#include "cluster/sampling.hpp"
#include "core/element.hpp"
#include "graph/walk.hpp"
#include "search/searcher.hpp"

namespace nearmost {
namespace {

// More samples need less margin, and make the first search for a k wait longer.
constexpr int64_t kSamples = 1000;
constexpr double kStandardErrors = 1.5;
constexpr double kBeamGrowth = 1.2;
constexpr int64_t kLongestChain = 256;
// Too few rows to sample, and too few for a walk to pay.
constexpr int64_t kFewRows = 2 * kSamples;

/// Nodes drawn evenly, each with all its copies, padded with -1. A node with very many is left out,
/// and if that leaves few then so are all.
HeldOut choose_held_out(Call& call, const Subject& subject, Random random) {
  Copies copies = subject.graph.view({}).copies;
  const std::vector<uint32_t> next =
      call.download(copies.next, copies.next != nullptr ? copies.count : 0);
  copies.next = next.empty() ? nullptr : next.data();
  std::vector<int64_t> firsts = subject.holes.list_rest(subject.graph.rows());
  std::erase_if(firsts, [&](int64_t row) { return copies.follows(row); });
  const auto nodes = std::ssize(firsts);
  std::vector<std::vector<int64_t>> chains;
  HeldOut held;
  for (const int64_t node : choose_evenly(call, nodes, std::min(nodes, kSamples), random)) {
    std::vector<int64_t> chain;
    for (auto row = static_cast<uint32_t>(firsts[node]);
         row != Copies::kEnd && std::ssize(chain) <= kLongestChain; row = copies.after(row))
      chain.push_back(row);
    if (std::ssize(chain) > kLongestChain) continue;
    held.width = std::max(held.width, std::ssize(chain));
    chains.push_back(std::move(chain));
  }
  if (std::ssize(chains) < kSamples / 2) return {};
  for (std::vector<int64_t>& chain : chains) {
    held.nodes.push_back(chain[0]);
    chain.resize(held.width, -1);
    held.rows.insert(held.rows.end(), chain.begin(), chain.end());
  }
  return held;
}

/// Searches for the samples, exactly or by walking, on a call of its own so that the caller's
/// figures stay its own.
class Trial {
 public:
  Trial(Call& outer, const Subject& subject, const Resident& given, const HeldOut& held, int64_t k)
      : call_(outer, outer.backend()),
        table_(subject.table),
        graph_(subject.graph),
        is_held_out_(given.matrix.count == 0),
        count_(is_held_out_ ? std::ssize(held.nodes) : given.matrix.count),
        k_(k),
        distances_(call_.allocate<double>(count_ * k, Use::scratch)) {
    search_.queries = is_held_out_ ? table_.matrix() : given.matrix;
    search_.formula = table_.formula;
    search_.float64_result =
        result_type(table_.matrix().dtype, search_.queries.dtype) == DType::float64;
    search_.report = {.distances = distances_.get(), .stride = k, .columns = k};
    search_.only = Selection{0, count_};
    if (subject.holes.count() > 0) {
      mask_ = call_.upload(subject.holes.mask_of_rest(graph_.rows()));
      search_.filter = {.mask = mask_.get(), .most_hidden = subject.holes.count()};
    }
    if (!is_held_out_) return;
    own_ = call_.upload(held.rows);
    gathered_ = gather(call_, table_.matrix(), held.nodes);
    search_.queries = gathered_.matrix;
    search_.exclusions.ids = {own_.get(), DType::int64, count_, held.width, held.width};
  }

  std::vector<double> true_farthest() {
    const Problem problem = problem_of(search_, count_, graph_.rows());
    search_.path = choose_path(Path::automatic, problem, call_.traits(), false);
    Segments segments = table_.segments(call_, Naming::by_row, 0, graph_.rows());
    // A graph may never be searched exactly again, and so would not repay a sketch.
    for (Segment& segment : segments) segment.sketcher = nullptr;
    search_exactly(call_, segments, search_);
    const std::vector<double> all = read_distances();
    std::vector<double> farthest;
    for (int64_t i = 1; i <= count_; ++i) farthest.push_back(all[i * k_ - 1]);
    return farthest;
  }

  /// Returns the recall less its sampling error, and the rows that a walk compares.
  std::pair<double, double> walk(int beam, const std::vector<double>& farthest) {
    search_by_walking(call_, table_, graph_, Naming::by_row, search_,
                      {.beam = beam,
                       .own = is_held_out_ ? OwnNode::is_held_out : OwnNode::none,
                       .may_spread = false,
                       .takes_tail = false});
    const std::vector<double> found = read_distances();
    double sum = 0;
    double squares = 0;
    for (int64_t i = 0; i < count_; ++i) {
      if (!std::isfinite(farthest[i])) continue;  // beyond the type's range, nothing can be judged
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
  std::vector<double> read_distances() const {
    if (search_.float64_result)
      return call_.download(static_cast<double*>(distances_.get()), count_ * k_);
    const std::vector<float> narrow =
        call_.download(static_cast<float*>(distances_.get()), count_ * k_);
    return {narrow.begin(), narrow.end()};
  }

  Call call_;
  const Table& table_;
  const Graph& graph_;
  bool is_held_out_;
  int64_t count_;
  int64_t k_;
  Buffer distances_;
  std::shared_ptr<int64_t> own_;
  std::shared_ptr<uint32_t> mask_;
  Resident gathered_;
  ExactSearch search_;
};

}  // namespace

Calibration::Calibration(uint64_t seed, Resident queries, const std::vector<Point>& known)
    : seed_(seed), queries_(std::move(queries)) {
  for (const Point& point : known) points_[{point.k, point.beam}] = point;
}

std::vector<Calibration::Point> Calibration::points() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Point> all;
  all.reserve(points_.size());
  for (const auto& [question, point] : points_) all.push_back(point);
  return all;
}

std::optional<Calibration::Point> Calibration::point_for(Call& call, const Subject& subject,
                                                         const Problem& problem, double recall) {
  const Graph& graph = subject.graph;
  const int64_t nodes = graph.rows() - subject.holes.count();
  if (recall >= 1 || nodes <= std::max(kFewRows, problem.k) || problem.queries == 0)
    return std::nullopt;
  const double exactly = exact_seconds(problem, call.traits()) + subject.table.bringing_seconds();
  const auto pays = [&](double compared) {
    return walking_seconds(graph, subject.table.matrix(), compared, problem.queries,
                           call.traits()) < exactly;
  };
  // A walk compares at least this many rows for each place in its beam.
  const double least_compared = graph.mean_degree() / 8;
  const int64_t k = problem.k;
  for (auto beam = std::max<int64_t>(k + 1, kNarrowestBeam);
       beam + problem.excluded <= kWidestBeam &&
       pays(least_compared * static_cast<double>(beam + problem.excluded));
       beam = static_cast<int64_t>(static_cast<double>(beam) * kBeamGrowth) + 1) {
    Point point = point_of(call, subject, k, beam);
    if (!pays(point.compared)) break;
    if (point.recall < recall) continue;
    // Excluded rows may be the very nearest, and the rest then as hard to find as for a larger k.
    point.beam = beam * problem.needed() / k;
    point.compared *= static_cast<double>(point.beam) / static_cast<double>(beam);
    return point.beam <= kWidestBeam ? std::optional(point) : std::nullopt;
  }
  return std::nullopt;
}

/// The lock is not held while searching, since that calls the caller's progress function. Two
/// threads may then measure the same point, and find the same.
Calibration::Point Calibration::point_of(Call& call, const Subject& subject, int64_t k,
                                         int64_t beam) {
  std::vector<double> farthest;
  std::optional<HeldOut> held;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto known = points_.find({k, beam}); known != points_.end()) return known->second;
    farthest = farthest_[k];
    held = held_out_;
  }
  const Matrix& rows = subject.table.matrix();
  if (rows.is_afar && !call.fits(2 * kSamples * rows.width * size_of(rows.dtype)))
    return {k, beam, 0, kInfinity};
  const bool has_queries = queries_.matrix.count > 0;
  if (!held) {
    held = has_queries ? HeldOut{} : choose_held_out(call, subject, Random(seed_));
    const std::scoped_lock lock(mutex_);
    held_out_ = held;
  }
  if (!has_queries && held->nodes.empty()) return {k, beam, 0, kInfinity};
  Trial trial(call, subject, queries_, *held, k);
  if (farthest.empty()) farthest = trial.true_farthest();
  const auto [recall, compared] = trial.walk(static_cast<int>(beam), farthest);
  const std::scoped_lock lock(mutex_);
  farthest_[k] = farthest;
  return points_[{k, beam}] = {k, beam, recall, compared};
}

}  // namespace nearmost
