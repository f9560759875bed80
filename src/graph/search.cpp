// A search of a table with a graph: which queries walk, and how widely.
//
// A walk passes through every node, whatever the filter. If a beam of b finds the nearest k rows at
// the recall asked, then one of b * d / k finds the nearest d. So a query is answered if the rows
// that it needs are among the first d of such a beam. Otherwise it is *starved*, and tries a wider
// beam or exact search. The recall thus holds even where the filter hides the query's whole region.
#include "graph/search.hpp"

#include <algorithm>
#include <cmath>

namespace nearmost {
namespace {

// A deeper first beam starves fewer queries. This many standard deviations leave about one in 100.
constexpr double kDeviations = 2.5;
constexpr int kSecondTryFactor = 4;
// Depths are rounded up to powers of this, so that many groups share few walks.
constexpr double kDepthStep = 1.25;

class Router {
 public:
  Router(Call& call, const Table& table, const Linked& linked, Restriction& restriction,
         const Problem& problem, const Effort& effort, Steps& steps)
      : call_(call),
        table_(table),
        linked_(linked),
        restriction_(restriction),
        problem_(problem),
        effort_(effort),
        steps_(steps) {}

  /// Returns the queries that were starved, and appends those that should not walk to `exact`.
  std::vector<int64_t> walk(const std::vector<Share>& shares, int factor,
                            std::vector<int64_t>& exact) const {
    std::map<int64_t, std::vector<int64_t>> by_depth;
    for (const Share& share : shares) {
      const int64_t depth = depth_for(share) * factor;
      const bool is_forced = effort_.must_walk && restriction_.is_open() && factor == 1;
      const bool walks = beam_for(depth) <= kWidestBeam && (is_forced || pays(share, depth));
      std::vector<int64_t>& queries = walks ? by_depth[depth] : exact;
      queries.insert(queries.end(), share.queries.begin(), share.queries.end());
    }
    std::vector<int64_t> starved;
    for (const auto& [depth, queries] : by_depth) {
      WalkSettings settings = effort_.settings;
      settings.beam = static_cast<int>(beam_for(depth));
      settings.quorum = {static_cast<int>(problem_.needed()), static_cast<int>(depth)};
      steps_.run(queries, [&](ExactSearch& search) {
        search.filter = restriction_.filter();
        const std::vector<int64_t> left =
            search_by_walking(call_, table_, linked_.graph, Naming::by_id, search, settings);
        starved.insert(starved.end(), left.begin(), left.end());
        return std::ssize(left);
      });
    }
    return starved;
  }

 private:
  /// How many of the nearest nodes hold the rows that a query needs, if the filter falls at random.
  int64_t depth_for(const Share& share) const {
    const double admitted = static_cast<double>(std::max<int64_t>(share.rows, 1)) /
                            static_cast<double>(table_.size() + linked_.unmended(table_));
    const auto needed = static_cast<double>(problem_.needed());
    const double depth = (needed + kDeviations * std::sqrt(needed * (1 - admitted))) / admitted;
    const double steps = std::ceil(std::log(depth / needed) / std::log(kDepthStep));
    return static_cast<int64_t>(
        std::ceil(restriction_.is_open() ? depth : needed * std::pow(kDepthStep, steps)));
  }

  int64_t beam_for(int64_t depth) const {
    return divide_up(effort_.settings.beam * depth, problem_.needed());
  }

  bool pays(const Share& share, int64_t depth) const {
    const double compared =
        effort_.compared * static_cast<double>(depth) / static_cast<double>(problem_.needed());
    const double all =
        walking_seconds(linked_.graph, table_.matrix(), compared, problem_.queries, call_.traits());
    return all * static_cast<double>(share.queries.size()) / static_cast<double>(problem_.queries) <
           exact_seconds(table_, problem_, share, call_.traits());
  }

  Call& call_;
  const Table& table_;
  const Linked& linked_;
  Restriction& restriction_;
  const Problem& problem_;
  const Effort& effort_;
  Steps& steps_;
};

}  // namespace

void search_graph(Call& call, const Table& table, const Linked& linked, Restriction& restriction,
                  const Problem& problem, const Effort& effort, ExactSearch& search) {
  // A walk finds nothing from an entry in the tail.
  const bool may_starve = !restriction.is_open() || linked.unmended(table) > 0 ||
                          (effort.settings.entries.width > 0 && linked.tail(table) > 0);
  if (!may_starve || problem.queries == 0 || table.size() == 0) {
    search_by_walking(call, table, linked.graph, Naming::by_id, search, effort.settings);
    return;
  }
  check_queries(call, search);
  Steps steps(call, search, true);
  const Router router(call, table, linked, restriction, problem, effort, steps);
  std::vector<int64_t> exact;
  std::vector<int64_t> starved = router.walk(restriction.all_shares(), 1, exact);
  starved = router.walk(restriction.shares_of(starved), kSecondTryFactor, exact);
  exact.insert(exact.end(), starved.begin(), starved.end());
  search_shares(call, table, restriction, problem, Path::automatic, restriction.shares_of(exact),
                steps);
}

}  // namespace nearmost
