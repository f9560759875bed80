// Graph search, for every back end: a walk finds the finalists, which are then measured.
#include "graph/walk.hpp"

#include <algorithm>
#include <bit>

#include "search/fetch.hpp"
#include "search/searcher.hpp"
#include "search/sweep.hpp"

namespace nearmost {
namespace {

// The levels above the lowest keep this share of the beam, or all of it if the graph is in pieces.
constexpr int kUpperBeamShare = 7;
// What a row costs a walk besides its bytes.
constexpr int64_t kRowOverhead = 128;

/// Expanding several nodes at a time wastes work, which is free while walkers would be idle.
int breadth_for(int64_t queries, const Traits& traits) {
  return static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(
      traits.walkers / 2 / std::max<int64_t>(queries, 1), 1, traits.most_breadth)));
}

int64_t row_cost(const Graph& graph, const Matrix& rows, bool on_codes) {
  constexpr int64_t kMeasuredColumnCost = 6;
  return (on_codes ? graph.codes().view.bytes() : rows.width * kMeasuredColumnCost) + kRowOverhead;
}

int64_t launch_queries(const Graph& graph, const Walk& walk, const Traits& traits) {
  const double seconds = walk.beam * (graph.mean_degree() + 1) *
                         static_cast<double>(row_cost(graph, walk.graph.rows, walk.on_codes)) /
                         traits.walk_rate;
  return is_wide(traits) ? traits.walkers * (static_cast<int64_t>(kLaunchSeconds / seconds) + 1)
                         : traits.batch_queries;
}

std::vector<int64_t> list_starved(Call& call, const uint8_t* flags, int64_t queries) {
  const std::vector<uint8_t> is_starved = call.download(flags, flags != nullptr ? queries : 0);
  std::vector<int64_t> starved;
  for (int64_t query = 0; query < std::ssize(is_starved); ++query) {
    if (is_starved[query] != 0) starved.push_back(query);
  }
  return starved;
}

/// The rows that are newer than the graph. They are few, and those with no codes are brought whole.
Segments tail_of(Call& call, const Table& table, Naming naming, int64_t first, int64_t end) {
  Segments tail = table.segments(call, naming, first, end);
  for (Segment& segment : tail) {
    if (!segment.view.rows.is_afar || segment.is_encoded) continue;
    const Resident rows = gather(call, segment.view.rows, Selection{0, segment.view.rows.count});
    segment.view.rows = rows.matrix;
    segment.owners.push_back(rows.owner);
  }
  return tail;
}

/// Rows that are afar cannot be walked on, so queries that codes fail are searched exactly.
int64_t search_instead(Call& call, const Table& table, Naming naming, int64_t end,
                       ExactSearch search, const Selection& queries) {
  search.only = queries;
  if (!search.filter.is_active()) search.filter = table.filter(call);
  const Problem problem = problem_of(search, queries.count, end);
  search.path = choose_path(Path::automatic, problem, call.traits(), false);
  Call step(call, call.backend());
  search_exactly(step, table.segments(step, naming, 0, end), search);
  call.stats().rows_measured += step.stats().rows_measured;
  return queries.count;
}

}  // namespace

std::vector<int64_t> search_by_walking(Call& call, const Table& table, const Graph& graph,
                                       Naming naming, const ExactSearch& search,
                                       const WalkSettings& settings) {
  const Traits& traits = call.traits();
  const int64_t end = settings.takes_tail ? table.count() : graph.rows();
  const Segments tail = tail_of(call, table, naming, graph.rows(), end);
  const Sweeper sweeper(call, search, tail);
  Searcher searcher(call, search, table.count());
  const SegmentView all_rows = table.view(naming);
  const auto is_starved = settings.quorum.rows > 0
                              ? call.allocate<uint8_t>(search.queries.count, Use::scratch)
                              : nullptr;
  if (is_starved) call.queue().fill(is_starved.get(), 0, search.queries.count);

  const auto run = [&](bool on_codes, const Selection& queries) -> int64_t {
    if (queries.count == 0) return 0;
    if (!on_codes && table.matrix().is_afar)
      return search_instead(call, table, naming, end, search, queries);
    const bool is_in_pieces = graph.shape().is_in_pieces != 0;
    const Walk walk{graph.view(table.matrix()),
                    on_codes,
                    settings.beam,
                    std::max(settings.beam / (is_in_pieces ? 1 : kUpperBeamShare), 2),
                    settings.may_spread ? breadth_for(queries.count, traits) : 1,
                    settings.own,
                    settings.entries,
                    settings.own_rows,
                    settings.quorum,
                    is_starved.get()};
    Problem problem = searcher.problem(queries.count);
    problem.rows = sweeper.rows();
    const Plan plan = (tail.empty() ? plan_for_lists : plan_for_lists_and_rows)(
        on_codes, problem, walk.most_finalists(problem.needed()),
        launch_queries(graph, walk, traits), traits);
    return searcher.run(plan, queries, [&](const Plan& /*plan*/, const Batch& batch) {
      call.queue().walk(walk, batch);
      measure_chosen(call, all_rows, batch);
      call.queue().select(batch);
      sweeper.sweep(plan, batch, tail, std::nullopt);
      call.advance(search.only ? 0 : static_cast<double>(searcher.queries_done()));
    });
  };
  const Selection all = search.only.value_or(Selection{0, search.queries.count});
  const bool has_codes = graph.shape().has_codes != 0;
  const int64_t taken = has_codes ? run(true, all) : 0;
  call.stats().direct_queries = has_codes ? searcher.overflowed().count + all.count - taken : 0;
  run(false, searcher.overflowed());
  run(false, {all.first + taken, all.count - taken, all.listed});
  call.stats().path = "graph";
  call.stats().ef = std::max<int64_t>(call.stats().ef, settings.beam);
  return list_starved(call, is_starved.get(), search.queries.count);
}

double usual_compared(const Graph& graph, int beam) {
  constexpr int kDescent = 12;
  return (beam + kDescent) * graph.mean_degree() / 2;
}

double walking_seconds(const Graph& graph, const Matrix& rows, double compared, int64_t queries,
                       const Traits& traits) {
  const double turns = std::max(static_cast<double>(queries) / static_cast<double>(traits.walkers),
                                is_wide(traits) ? 1.0 / breadth_for(queries, traits) : 0);
  return turns * compared *
         static_cast<double>(row_cost(graph, rows, graph.shape().has_codes != 0)) /
         traits.walk_rate;
}

}  // namespace nearmost
