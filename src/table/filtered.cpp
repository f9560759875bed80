// Exact search of a table, among the rows that each query may return.
//
// There are three ways, which give the same bits. A few rows are *listed* and measured. Rows that
// many queries share are *gathered* and encoded as an index of their own. Otherwise all rows are
// sieved and the others *masked*.
#include "table/filtered.hpp"

#include <algorithm>

namespace nearmost {
namespace {

// Masking is slow where the hidden rows are the nearest, which nothing tells beforehand.
constexpr double kMaskingRisk = 1.5;
// Gathered rows take at most one part in this many of the device's room.
constexpr int64_t kMemoryParts = 4;
// Of gathering rows that are afar, over only sending them.
constexpr double kFetchingSlowdown = 2;

enum class Way : uint8_t { listed, gathered, masked };

struct Priced {
  Way way;
  double seconds;
};

double share_of(int64_t rows, const Table& table) {
  return static_cast<double>(std::max<int64_t>(rows, 1)) /
         static_cast<double>(std::max<int64_t>(table.count(), 1));
}

Problem among(const Problem& problem, const Share& share) {
  return {std::ssize(share.queries),
          share.rows,
          problem.width,
          std::clamp<int64_t>(share.rows, 1, problem.k),
          problem.excluded,
          problem.metric};
}

Priced quickest_way(const Table& table, const Problem& problem, const Share& share,
                    const Traits& traits) {
  const auto queries = static_cast<double>(share.queries.size());
  const double pair = measuring_seconds(problem.metric, problem.width, traits);
  const double all_once = static_cast<double>(share.rows) * pair;
  const Matrix& rows = table.matrix();
  const Priced listed{Way::listed, rows.is_afar ? kInfinity : queries * all_once};

  const double set_up = 16 * static_cast<double>(traits.small_job) * pair /
                        static_cast<double>(problem.width + kPairColumns);
  const int64_t bytes = share.rows * problem.width * size_of(rows.dtype);
  const double fetching =
      rows.is_afar ? kFetchingSlowdown * static_cast<double>(bytes) / table.backend->rates().link
                   : 0;
  const Priced gathered{Way::gathered,
                        table.backend->pool().fits(kMemoryParts * bytes)
                            ? set_up + fetching +
                                  static_cast<double>(traits.encode_cost + 2) * all_once +
                                  exact_seconds(among(problem, share), traits)
                            : kInfinity};

  // All masked queries share their passes over the rows.
  const double admitted = share_of(share.rows, table);
  Problem diluted = problem;
  diluted.excluded =
      static_cast<int64_t>(static_cast<double>(problem.needed()) / admitted) - problem.k;
  const Priced masked{Way::masked, (exact_seconds(diluted, traits) + table.bringing_seconds()) *
                                       queries / static_cast<double>(problem.queries) *
                                       (admitted < 0.5 ? kMaskingRisk : 1)};
  return std::min({listed, gathered, masked},
                  [](const Priced& a, const Priced& b) { return a.seconds < b.seconds; });
}

void search_masked(Call& call, const Table& table, Restriction& restriction, const Problem& problem,
                   Path asked, int64_t fewest_rows, ExactSearch& search) {
  search.path = choose_path(asked, problem, call.traits(), false);
  search.filter = restriction.filter();
  search.admitted_share = search.filter.is_active() ? share_of(fewest_rows, table) : 1;
  search_exactly(call, table.segments(call, Naming::by_id, 0, table.count()), search);
}

void search_gathered(Call& call, const Table& table, const Restriction& restriction,
                     const Problem& problem, const Share& share, ExactSearch& search) {
  std::vector<int64_t> rows;
  restriction.list(share, rows);
  const Resident gathered = gather(call, table.matrix(), rows);
  const auto ids = call.upload(table.ids_of(rows));
  search.path = choose_path(Path::automatic, among(problem, share), call.traits(), true);
  Segments segments = segments_for(call, gathered.matrix, table.formula, search.path,
                                   std::ssize(share.queries), ids.get());
  for (Segment& segment : segments) segment.ids_ascend = table.ids_ascend;
  search_exactly(call, segments, search);
}

/// Lists that cover much of the table are kept with it, for the next search.
std::shared_ptr<const GroupLists> lists_for(Call& call, const Table& table,
                                            const Restriction& restriction,
                                            const std::vector<const Share*>& shares) {
  constexpr int64_t kRowsPerListed = 4;
  int64_t total = 0;
  for (const Share* share : shares) total += share->rows;
  std::vector<int64_t> rows;
  GroupLists lists;
  if (restriction.is_by_group_alone() &&
      (table.group_lists->peek() || total * kRowsPerListed > table.count())) {
    return table.group_lists->get(call, [&] {
      lists.spans = table.ledger->list_groups(table, rows);
      lists.rows = call.upload(rows, Use::kept);
      return std::move(lists);
    });
  }
  rows.reserve(total);
  for (const Share* share : shares) {
    const auto first = std::ssize(rows);
    restriction.list(*share, rows);
    lists.spans[share->group] = {first, std::ssize(rows) - first};
  }
  lists.rows = call.upload(rows);
  return std::make_shared<const GroupLists>(std::move(lists));
}

void search_lists(Call& call, const Table& table, const Restriction& restriction,
                  const std::vector<const Share*>& shares, const ExactSearch& search) {
  const auto lists = lists_for(call, table, restriction, shares);
  std::vector<RowSpan> spans(search.queries.count);
  int64_t longest = 0;
  for (const Share* share : shares) {
    const auto span = lists->spans.find(share->group);
    if (span == lists->spans.end()) continue;
    for (const int64_t query : share->queries) spans[query] = span->second;
    longest = std::max(longest, span->second.count);
  }
  const auto on_device = call.upload(spans);
  search_listed(
      call, table.view(Naming::by_id),
      {.chosen = false, .count = longest, .listed = lists->rows.get(), .spans = on_device.get()},
      search);
}

std::vector<int64_t> queries_of(const std::vector<const Share*>& shares) {
  std::vector<int64_t> queries;
  for (const Share* share : shares)
    queries.insert(queries.end(), share->queries.begin(), share->queries.end());
  return queries;
}

}  // namespace

void Steps::run(const std::vector<int64_t>& queries,
                const std::function<int64_t(ExactSearch&)>& find) {
  if (queries.empty()) return;
  const auto count = std::ssize(queries);
  const bool is_run =
      std::ranges::is_sorted(queries) && queries.back() - queries.front() + 1 == count;
  const auto listed = is_run ? nullptr : call_.upload(queries);
  ExactSearch search = search_;
  if (!is_whole_ || !is_run || count < search.queries.count)
    search.only = Selection{is_run ? queries.front() : 0, count, listed.get()};
  const int64_t answered = count - find(search);

  Stats& stats = call_.stats();
  stats.direct_queries = direct_queries_ += stats.direct_queries;
  by_path_[stats.path] += answered;
  stats.path = std::ranges::max_element(by_path_, [](const auto& a, const auto& b) {
                 return a.second < b.second;
               })->first;
  answered_ += answered;
  call_.advance(is_whole_ ? static_cast<double>(answered_) : 0);
}

void check_queries(Call& call, const ExactSearch& search) {
  check_rows(call, {search.queries_name, search.queries}, search.formula.metric);
}

double exact_seconds(const Table& table, const Problem& problem, const Share& share,
                     const Traits& traits) {
  return quickest_way(table, problem, share, traits).seconds;
}

void search_shares(Call& call, const Table& table, Restriction& restriction, const Problem& problem,
                   Path asked, const std::vector<Share>& shares, Steps& steps) {
  const auto way_of = [&](const Share& share) {
    if (restriction.is_open()) return Way::masked;
    if (asked != Path::automatic)
      return asked == Path::exhaustive && !table.matrix().is_afar ? Way::listed : Way::masked;
    return quickest_way(table, problem, share, call.traits()).way;
  };
  std::vector<const Share*> listed;
  std::vector<const Share*> masked;
  int64_t fewest_rows = table.count();
  for (const Share& share : shares) {
    const Way way = way_of(share);
    if (way == Way::masked) fewest_rows = std::min(fewest_rows, share.rows);
    if (way != Way::gathered) {
      (way == Way::listed ? listed : masked).push_back(&share);
      continue;
    }
    steps.run(share.queries, [&](ExactSearch& search) {
      search_gathered(call, table, restriction, problem, share, search);
      return 0;
    });
  }
  steps.run(queries_of(listed), [&](ExactSearch& search) {
    search_lists(call, table, restriction, listed, search);
    return 0;
  });
  Problem some = problem;
  const std::vector<int64_t> queries = queries_of(masked);
  some.queries = std::ssize(queries);
  steps.run(queries, [&](ExactSearch& search) {
    search_masked(call, table, restriction, some, asked, fewest_rows, search);
    return 0;
  });
}

void search_table(Call& call, const Table& table, Restriction& restriction, const Problem& problem,
                  Path asked, ExactSearch& search) {
  if (restriction.is_open() || problem.queries == 0)
    return search_masked(call, table, restriction, problem, asked, table.size(), search);
  check_queries(call, search);
  Steps steps(call, search, true);
  search_shares(call, table, restriction, problem, asked, restriction.all_shares(), steps);
}

}  // namespace nearmost
