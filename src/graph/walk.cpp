// Graph search, for every back end: a walk finds the finalists, which are then measured.
#include "graph/walk.hpp"

#include <algorithm>
#include <bit>

#include "search/searcher.hpp"

namespace nearmost {
namespace {

// The levels above the lowest keep this share of the beam, or all of it if the graph is in pieces.
constexpr int kUpperBeamShare = 7;
// What a row costs a walk besides its bytes.
constexpr int64_t kRowOverhead = 128;
// One launch is kept to about this long, so that the caller can stop between two.
constexpr double kLaunchSeconds = 0.1;

/// Expanding several nodes at a time wastes work, which is free while walkers would be idle.
int breadth_for(int64_t queries, const Traits& traits) {
  return static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(
      traits.walkers / 2 / std::max<int64_t>(queries, 1), 1, traits.most_breadth)));
}

int64_t row_cost(const GraphView& graph, bool on_codes) {
  constexpr int64_t kMeasuredColumnCost = 6;
  return (on_codes ? graph.codes.bytes() : graph.rows.width * kMeasuredColumnCost) + kRowOverhead;
}

/// Whether the device has many walkers and can be stopped only between launches. A CPU's walkers
/// are its threads, whose number must change no result.
bool is_wide(const Traits& traits) { return traits.most_breadth > 1; }

int64_t launch_queries(const Graph& graph, const Walk& walk, const Traits& traits) {
  const double seconds = walk.beam * (graph.mean_degree() + 1) *
                         static_cast<double>(row_cost(walk.graph, walk.on_codes)) /
                         traits.walk_rate;
  return is_wide(traits) ? traits.walkers * (static_cast<int64_t>(kLaunchSeconds / seconds) + 1)
                         : traits.batch_queries;
}

}  // namespace

void search_by_walking(Call& call, const Graph& graph, const ExactSearch& search,
                       const WalkSettings& settings) {
  const GraphView& view = graph.view();
  const Traits& traits = call.traits();
  if (const Metric metric = search.formula.metric; !is_product_metric(metric))
    inspect(call, {search.queries_name, search.queries}, metric, Use::scratch);
  Searcher searcher(call, search, view.rows.count);
  SegmentView all_rows;
  all_rows.rows = view.rows;

  const auto run = [&](bool on_codes, const Selection& queries) {
    const Walk walk{view,
                    on_codes,
                    settings.beam,
                    std::max(settings.beam / (graph.is_in_pieces() ? 1 : kUpperBeamShare), 2),
                    settings.may_spread ? breadth_for(queries.count, traits) : 1,
                    settings.own,
                    settings.entries};
    const Problem problem = searcher.problem(queries.count);
    const Plan plan = plan_for_lists(on_codes, problem, walk.most_finalists(problem.needed()),
                                     launch_queries(graph, walk, traits), traits);
    return searcher.run(plan, queries, [&](const Plan& /*plan*/, const Batch& batch) {
      call.queue().walk(walk, batch);
      call.queue().measure(all_rows, batch, {});
      call.queue().select(batch);
      call.advance(search.only ? 0 : static_cast<double>(searcher.queries_done()));
    });
  };
  const Selection all = search.only.value_or(Selection{0, search.queries.count});
  const bool has_codes = view.codes.codes != nullptr;
  const int64_t taken = has_codes ? run(true, all) : 0;
  call.stats().direct_queries = has_codes ? searcher.overflowed().count + all.count - taken : 0;
  run(false, searcher.overflowed());
  run(false, {all.first + taken, all.count - taken, all.listed});
  call.stats().path = "graph";
}

double walking_seconds(const Graph& graph, double compared, int64_t queries, const Traits& traits) {
  const double turns = std::max(static_cast<double>(queries) / static_cast<double>(traits.walkers),
                                is_wide(traits) ? 1.0 / breadth_for(queries, traits) : 0);
  return turns * compared *
         static_cast<double>(row_cost(graph.view(), graph.view().codes.codes != nullptr)) /
         traits.walk_rate;
}

}  // namespace nearmost
