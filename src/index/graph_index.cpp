// GraphIndex: a table and a graph over it.
#include <algorithm>

#include "core/element.hpp"
#include "core/message.hpp"
#include "graph/build.hpp"
#include "graph/csr.hpp"
#include "graph/entries.hpp"
#include "graph/search.hpp"
#include "index/lookup.hpp"
#include "nearmost/error.hpp"
#include "nearmost/graph.hpp"

namespace nearmost {
namespace {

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

using MakeGraph = std::function<Graph(Call&, const Table&)>;

std::shared_ptr<IndexState> build(const ArrayView& data, const GraphOptions& options,
                                  const MakeGraph& make_graph) {
  if (options.degree < kSmallestDegree || options.degree > kLargestDegree)
    throw ValueError(message("degree is ", options.degree, "; pass one from ", kSmallestDegree,
                             " to ", kLargestDegree));
  const Formula formula = formula_of(options.metric, options.p);
  const Input input = check_data(data, formula.metric);
  check_node_count(input.matrix.count);
  return IndexState::make(options.call, Table::job_for(input, formula), [&](Call& call) {
    Version version{make_table(
        call, input, {options.ids, options.groups, options.metric, options.p, options.copy},
        graph_row_bytes(input.matrix.width, options.degree))};
    version.table.seal();
    version.linked = {make_graph(call, version.table), static_cast<int>(options.degree),
                      options.seed};
    Stats& stats = call.stats();
    stats.path = "graph";
    stats.direct_queries = stats.iterations = 0;
    return version;
  });
}

/// None where exact search is the quicker way to the recall, or the only one.
std::optional<Effort> effort_for(Lookup& lookup, const GraphSearchOptions& options) {
  const Problem& problem = lookup.problem();
  const Linked& linked = *lookup.version().linked;
  if (options.ef) {
    const int64_t asked = std::max(*options.ef, problem.needed());
    // The other library walked on the rows themselves, and its users' `ef` must find as much here.
    const int64_t spare = linked.is_imported ? asked / 4 + 2 : 0;
    const auto beam =
        static_cast<int>(std::clamp<int64_t>(asked + spare, kNarrowestBeam, kWidestBeam));
    return Effort{{beam}, usual_compared(linked.graph, beam), true};
  }
  const auto point =
      linked.calibration->point_for(lookup.call(), {lookup.table(), linked.graph, linked.holes},
                                    problem, options.recall.value_or(kDefaultRecall));
  if (!point) return std::nullopt;
  return Effort{{static_cast<int>(point->beam)}, point->compared};
}

}  // namespace

GraphIndex::GraphIndex(const ArrayView& data, const GraphOptions& options)
    : Index(build(data, options, [&](Call& call, const Table& table) {
        return build_graph(call, table, static_cast<int>(options.degree), options.seed);
      })) {}

GraphIndex GraphIndex::from_csr(const ArrayView& data, const ArrayView& offsets,
                                const ArrayView& neighbors, const CsrOptions& options) {
  const GraphOptions same{.ids = options.ids,
                          .groups = options.groups,
                          .metric = options.metric,
                          .p = options.p,
                          .copy = options.copy,
                          .call = options.call};
  return GraphIndex(build(data, same, [&](Call& call, const Table& table) {
    const Topology topology =
        topology_from_csr(call, table.count(), offsets, neighbors, options.entry);
    return Graph(call, table.count(), topology,
                 encode_nodes(call, table.matrix(), table.formula.metric));
  }));
}

GraphIndex GraphIndex::to(std::string_view device, const CallOptions& options) const {
  return GraphIndex(state().copy_to(device, options));
}

void GraphIndex::calibrate(const ArrayView& queries, const CallOptions& options) {
  state().update(options, 1, [&](Call& call, Version& version) {
    const Table& table = version.table;
    Input input = check_like("queries", queries, table.matrix(), table.formula.metric);
    const int64_t count = input.matrix.count;
    if (count < kFewestSamples)
      throw ValueError(
          message("queries has ", count, " rows; calibrating needs at least ", kFewestSamples));
    const int64_t step = divide_up(count, kMostSamples);
    input.matrix = input.matrix.slice(0, count / step, step);
    const Resident kept = copy_of(call, input, stored_as(input.matrix.dtype), Use::kept);
    inspect(call, {"queries", kept.matrix}, table.formula.metric, Use::scratch);
    Linked& linked = *version.linked;
    linked.calibration = std::make_shared<Calibration>(linked.seed, kept);
  });
}

SearchResult GraphIndex::search(const std::optional<ArrayView>& queries, int64_t k,
                                const GraphSearchOptions& options) const {
  Lookup lookup(state(), queries, k,
                {options.allow, options.group, options.exclude, options.include_self},
                options.call);
  check_effort(options, lookup.problem());
  const Entries entries = options.entry
                              ? load_entries(lookup.call(), *options.entry,
                                             lookup.request().query_shape(), lookup.table())
                              : Entries{};
  std::optional<Effort> effort = effort_for(lookup, options);
  if (!effort) return lookup.answer_exactly(Path::automatic);
  effort->settings.own = queries || options.entry ? OwnNode::none : OwnNode::starts;
  return lookup.answer([&](LoadedSearch& block) {
    const auto [first, count] = block.place;
    effort->settings.own_rows = {first, count, lookup.own().chosen.listed};
    effort->settings.entries = entries.nodes.slice(first, count);
    search_graph(lookup.call(), lookup.table(), *lookup.version().linked, lookup.restriction(),
                 lookup.problem(), *effort, block.search);
  });
}

}  // namespace nearmost
