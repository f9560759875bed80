// Exact search over a list of segments, for every back end.
//
// Only measured rows enter a query's k best, and only its k-th best sets its limit. Whatever the
// filters keep or the rounds are, the result is therefore the k least (distance, id) of all rows.
#include "search/exact.hpp"

#include <algorithm>

#include "search/feed.hpp"
#include "search/searcher.hpp"
#include "search/sketcher.hpp"
#include "search/sweep.hpp"

namespace nearmost {
namespace {

std::optional<int64_t> progress_of(const ExactSearch& search, int64_t queries_done) {
  return search.only ? std::nullopt : std::optional(queries_done);
}

/// On the search's own path, and for the queries that it fails on another. Returns how many those
/// are.
int64_t search_whole_rows(Call& call, const Segments& segments, const ExactSearch& search,
                          const Sweeper& sweeper, const Selection& all, int64_t done_before) {
  if (all.count == 0) return 0;
  Searcher searcher(call, search, sweeper.rows());
  std::optional<Feed> feed;
  const auto run = [&](Path path, const Selection& queries) -> int64_t {
    if (queries.count == 0) return 0;
    if (!Feed::is_needed(segments, path)) {
      return searcher.run(path, queries, [&](const Plan& plan, const Batch& batch) {
        sweeper.sweep(plan, batch, segments,
                      progress_of(search, done_before + searcher.queries_done()));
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

  const int64_t taken = run(search.path, all);
  const int64_t left = searcher.overflowed().count + all.count - taken;
  const Path other_path = path_without_sieve(searcher.problem(left), call.traits());
  run(other_path, searcher.overflowed());
  run(other_path, all.after(taken));
  return left;
}

/// The segments with the sketches that are quicker for this search; or none, if none is.
Segments with_sketches(Call& call, const Segments& segments, const ExactSearch& search,
                       int64_t queries) {
  Segments sketched;
  if (search.path != Path::sieve || queries == 0 || Feed::is_needed(segments, search.path))
    return sketched;
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const Segment& segment = segments[i];
    auto sketch = segment.sketcher && !segment.sketch
                      ? segment.sketcher->for_search(
                            call, segment, problem_of(search, queries, segment.view.rows.count))
                      : segment.sketch;
    if (!sketch) continue;
    if (sketched.empty()) sketched = segments;
    sketched[i].sketch = std::move(sketch);
  }
  return sketched;
}

/// As under a filter, lists must hold more rows than are returned: what the loosest sketch lets
/// through.
ExactSearch loosened(ExactSearch search, const Segments& sketched) {
  double survivors = 1;
  for (const Segment& segment : sketched)
    survivors = std::max(survivors, segment.sketch ? segment.sketch->survivors_per_neighbor : 0);
  search.admitted_share /= survivors;
  return search;
}

}  // namespace

void search_exactly(Call& call, const Segments& segments, const ExactSearch& search) {
  const Sweeper sweeper(call, search, segments);
  const Selection all = search.only.value_or(Selection{0, search.queries.count});
  const Segments sketched = with_sketches(call, segments, search, all.count);
  int64_t on_sketches = 0;
  int64_t left = 0;
  if (sketched.empty()) {
    left = search_whole_rows(call, segments, search, sweeper, all, 0);
  } else {
    const ExactSearch loose = loosened(search, sketched);
    Searcher searcher(call, loose, sweeper.rows());
    const int64_t taken = searcher.run(Path::sieve, all, [&](const Plan& plan, const Batch& batch) {
      sweeper.sweep(plan, batch, sketched, progress_of(search, searcher.queries_done()));
    });
    on_sketches = searcher.queries_done();
    for (const Segment& segment : sketched) {
      if (segment.sketch && segment.sketcher)
        segment.sketcher->note_outcome(2 * on_sketches < all.count);
    }
    left = search_whole_rows(call, segments, search, sweeper, searcher.overflowed(), on_sketches);
    left += search_whole_rows(call, segments, search, sweeper, all.after(taken), taken);
  }

  Stats& stats = call.stats();
  stats.direct_queries = left;
  stats.path = 2 * on_sketches > all.count ? "sketch" : name_of(search.path);
  if (2 * left > all.count)
    stats.path =
        name_of(path_without_sieve(problem_of(search, left, sweeper.rows()), call.traits()));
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
