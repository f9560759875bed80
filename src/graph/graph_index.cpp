// GraphIndex: rows, a graph over them and its calibration, kept on one device.
#include <algorithm>

#include "core/element.hpp"
#include "core/message.hpp"
#include "graph/build.hpp"
#include "graph/calibration.hpp"
#include "graph/csr.hpp"
#include "graph/walk.hpp"
#include "nearmost/error.hpp"
#include "nearmost/graph.hpp"
#include "runtime/choice.hpp"
#include "search/request.hpp"

namespace nearmost {
namespace {

constexpr int kSmallestDegree = 4;
constexpr double kDefaultRecall = 0.95;
constexpr int64_t kFewestSamples = 100;
constexpr int64_t kMostSamples = 4000;

void check_effort(const GraphSearchOptions& options, const Problem& problem) {
  if (options.recall && options.ef)
    throw ValueError("recall and ef are both given; leave out one or the other");
  if (options.recall && !(*options.recall > 0 && *options.recall <= 1))
    throw ValueError(
        message("recall is ", *options.recall, "; pass a share above 0 and at most 1"));
  if (options.entry && !options.ef)
    throw ValueError(
        "entry is given without ef; a recall holds only for the index's own entries, so pass ef "
        "too");
  if (!options.ef) return;
  if (*options.ef < 1 || *options.ef > kWidestBeam)
    throw ValueError(message("ef is ", *options.ef, "; pass one from 1 to ", kWidestBeam,
                             ", or pass recall instead"));
  if (std::min(problem.needed(), problem.rows) > kWidestBeam) {
    throw ValueError(message("k and the excluded ids come to ", problem.needed(),
                             ", and a walk keeps at most ", kWidestBeam,
                             "; pass recall instead of ef"));
  }
}

}  // namespace

struct GraphIndex::State {
  using MakeTopology = std::function<Topology(Call&, const IndexedRows&)>;

  State(const ArrayView& data, const GraphOptions& options, const MakeTopology& make_topology)
      : seed(options.seed) {
    const Formula formula = formula_of(options.metric, options.p);
    const Input input = check_data(data, formula.metric);
    if (input.matrix.count > kMostNodes)
      throw ValueError(
          message("data has ", input.matrix.count, " rows; a graph takes at most ", kMostNodes));
    stats = run_on_device(options.call, IndexedRows::job_for(input, formula), [&](Call& call) {
      IndexedRows indexed(call, input, options.metric, formula, options.copy, false);
      graph = Graph(call, indexed.matrix(), formula.metric, make_topology(call, indexed));
      rows = std::move(indexed);
      call.stats() = {call.stats().device,
                      call.stats().variant,
                      "graph",
                      call.stats().upload_seconds,
                      0,
                      0,
                      call.stats().rows_measured,
                      0,
                      call.stats().fallback};
    });
  }

  std::shared_ptr<Calibration> calibration() const {
    const std::lock_guard lock(mutex);
    return calibrated;
  }

  void calibrate(Call& call, const Input& queries) {
    const Resident kept = copy_of(call, queries, stored_as(queries.matrix.dtype), Use::kept);
    inspect(call, {"queries", kept.matrix}, rows.formula().metric, Use::scratch);
    auto fresh = std::make_shared<Calibration>(seed, kept);
    const std::lock_guard lock(mutex);
    calibrated.swap(fresh);
  }

  uint64_t seed;
  IndexedRows rows;
  Graph graph;
  Stats stats;
  mutable std::mutex mutex;
  std::shared_ptr<Calibration> calibrated = std::make_shared<Calibration>(seed, Resident{});
};

GraphIndex::GraphIndex(const ArrayView& data, const GraphOptions& options) {
  if (options.degree < kSmallestDegree || options.degree > kLargestDegree)
    throw ValueError(message("degree is ", options.degree, "; pass one from ", kSmallestDegree,
                             " to ", kLargestDegree));
  state_ = std::make_shared<State>(data, options, [&](Call& call, const IndexedRows& rows) {
    return build_topology(call, rows.matrix(), rows.formula(), static_cast<int>(options.degree),
                          options.seed);
  });
}

GraphIndex GraphIndex::from_csr(const ArrayView& data, const ArrayView& offsets,
                                const ArrayView& neighbors, const CsrOptions& options) {
  return GraphIndex(std::make_shared<State>(
      data,
      GraphOptions{
          .metric = options.metric, .p = options.p, .copy = options.copy, .call = options.call},
      [&](Call& call, const IndexedRows& rows) {
        return topology_from_csr(call, rows.matrix().count, offsets, neighbors, options.entry);
      }));
}

GraphIndex GraphIndex::to(std::string_view device, CallOptions options) const {
  const State& old = *state_;
  const Memory memory = old.rows.backend().memory();
  options.device = device;
  const GraphOptions same{.metric = metric(), .p = old.rows.p(), .seed = old.seed, .call = options};
  auto state = std::make_shared<State>(view_of(old.rows.matrix(), memory), same,
                                       [&](Call& call, const IndexedRows& /*rows*/) {
                                         return old.graph.download(*call.open(memory));
                                       });
  state->rows.set_home(old.rows.home());
  if (const auto calibration = old.calibration(); calibration->queries().matrix.count > 0) {
    Call call(state->rows.backend(), options, 1);
    state->calibrate(call, {"queries", calibration->queries().matrix, memory});
  }
  return GraphIndex(state);
}

void GraphIndex::calibrate(const ArrayView& queries, const CallOptions& options) {
  const IndexedRows& rows = state_->rows;
  rows.check_device(options.device);
  Input input = *Request(rows.matrix(), rows.formula(), queries, 1, {}).queries();
  const int64_t count = input.matrix.count;
  if (count < kFewestSamples)
    throw ValueError(
        message("queries has ", count, " rows; calibrating needs at least ", kFewestSamples));
  const int64_t step = divide_up(count, kMostSamples);
  input.matrix = input.matrix.slice(0, count / step, step);
  Call call(rows.backend(), options, 1);
  state_->calibrate(call, input);
  call.finish();
}

SearchResult GraphIndex::search(const std::optional<ArrayView>& queries, int64_t k,
                                const GraphSearchOptions& options) const {
  const State& state = *state_;
  const IndexedRows& rows = state.rows;
  rows.check_device(options.call.device);
  const Request request(rows.matrix(), rows.formula(), queries, k,
                        {options.exclude, options.include_self});
  const Problem problem = request.problem();
  check_effort(options, problem);

  Call call(rows.backend(), options.call, problem.queries);
  const Entries entries =
      options.entry ? load_entries(call, *options.entry, request.query_shape(), problem.rows)
                    : Entries{};
  const std::optional<int> beam =
      options.ef ? std::clamp<int64_t>(std::max(*options.ef, problem.needed()), kNarrowestBeam,
                                       kWidestBeam)
                 : state.calibration()->beam_for(call, rows, state.graph, problem,
                                                 options.recall.value_or(kDefaultRecall));
  if (!beam) return rows.search(call, request, Path::automatic);

  SearchResult result;
  request.answer(call, rows.matrix(), rows.home(), result, [&](const ExactSearch& search) {
    const OwnNode own = queries || options.entry ? OwnNode::none : OwnNode::starts;
    search_by_walking(call, state.graph, search, {*beam, own, entries.nodes});
  });
  call.stats().resident = true;
  call.stats().ef = *beam;
  result.stats = call.finish();
  return result;
}

int64_t GraphIndex::size() const { return state_->rows.matrix().count; }
int64_t GraphIndex::width() const { return state_->rows.matrix().width; }
Metric GraphIndex::metric() const { return state_->rows.metric(); }
const std::string& GraphIndex::device() const { return state_->stats.device; }
int64_t GraphIndex::memory_bytes() const { return state_->rows.bytes() + state_->graph.bytes(); }
const Stats& GraphIndex::stats() const { return state_->stats; }

}  // namespace nearmost
