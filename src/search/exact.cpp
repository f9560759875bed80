// Exact search over a list of segments, for every back end.
//
// Only measured rows enter a query's k best, and only its k-th best sets its limit. Whatever the
// filters keep or the rounds are, the result is therefore the k least (distance, id) of all rows.
#include "search/exact.hpp"

#include <algorithm>

#include "search/feed.hpp"
#include "search/searcher.hpp"
#include "search/sweep.hpp"

namespace nearmost {

void search_exactly(Call& call, const Segments& segments, const ExactSearch& search) {
  const Sweeper sweeper(call, search, segments);
  Searcher searcher(call, search, sweeper.rows());
  std::optional<Feed> feed;
  const auto run = [&](Path path, const Selection& queries) -> int64_t {
    if (queries.count == 0) return 0;
    if (!Feed::is_needed(segments, path)) {
      return searcher.run(path, queries, [&](const Plan& plan, const Batch& batch) {
        sweeper.sweep(plan, batch, segments,
                      search.only ? std::nullopt : std::optional(searcher.queries_done()));
      });
    }
    if (feed) feed->change_path(path);
    if (!feed) feed.emplace(call, segments, path);
    const Segment* segment = nullptr;
    return searcher.run(path, queries,
                        [&](const Plan& plan, const Batch& batch) {
                          sweeper.sweep(plan, batch, {segment, 1}, std::nullopt);
                        },
                        {feed->size(), [&](int64_t turn) { segment = &feed->at(turn); }});
  };

  const Selection all = search.only.value_or(Selection{0, search.queries.count});
  const int64_t queries = all.count;
  const int64_t taken = run(search.path, all);
  const int64_t left = searcher.overflowed().count + queries - taken;
  const Path other_path = path_without_sieve(searcher.problem(left), call.traits());
  run(other_path, searcher.overflowed());
  run(other_path, {all.first + taken, queries - taken, all.listed});

  call.stats().direct_queries = left;
  call.stats().path = name_of(2 * left > queries ? other_path : search.path);
}

void search_listed(Call& call, const SegmentView& rows, RowChoice lists,
                   const ExactSearch& search) {
  const int64_t longest = lists.count;
  Searcher searcher(call, search, longest);
  const auto measure_lists = [&](const Plan& plan, const Batch& batch) {
    lists.first = 0;
    for (const int64_t end : longest > 0 ? round_ends(plan, longest, 1) : std::vector<int64_t>()) {
      lists.count = end - lists.first;
      call.queue().measure(rows, batch, lists);
      call.queue().select(batch);
      call.advance(search.only ? 0 : static_cast<double>(searcher.queries_done()),
                   static_cast<double>(lists.count * batch.queries.count) * plan.pair_seconds);
      lists.first = end;
    }
  };
  searcher.run(Path::exhaustive, search.only.value_or(Selection{0, search.queries.count}),
               measure_lists);
  call.stats().direct_queries = 0;
  call.stats().path = name_of(Path::exhaustive);
}

void measure_own_rows(Call& call, ExactSearch search) {
  const Exclusions exclusions = std::exchange(search.exclusions, {});
  SegmentView own;
  own.first_row = exclusions.own_first;
  own.ids = exclusions.own_ids != nullptr ? exclusions.own_ids + own.first_row : nullptr;
  own.rows = search.queries;
  Searcher(call, search, 1)
      .run(Path::exhaustive, {0, search.queries.count},
           [&](const Plan& /*plan*/, const Batch& batch) {
             call.queue().measure(own, batch, {.chosen = false, .count = 1, .shift = 1});
             call.queue().select(batch);
           });
  call.stats().path = name_of(Path::exhaustive);
}

}  // namespace nearmost
