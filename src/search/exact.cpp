// Exact search over a list of segments, for every back end.
//
// Only measured rows enter a query's k best, and only its k-th best sets its limit. Whatever the
// filters keep or the rounds are, the result is therefore the k least (distance, id) of all rows.
#include "search/exact.hpp"

#include <algorithm>

#include "search/plan.hpp"
#include "search/searcher.hpp"

namespace nearmost {
namespace {

// One launch is kept to about this long, so that the caller can stop between two.
constexpr double kLaunchSeconds = 0.1;

struct InspectedQueries {
  Matrix rows;
  Inspected facts;  ///< only for a metric that the sieve cannot bound
};

/// One batch of queries against every segment.
class Sweep {
 public:
  Sweep(Call& call, const Plan& plan, const Batch& batch, const InspectedQueries& queries,
        int64_t rows, std::optional<int64_t> queries_done)
      : call_(call),
        queue_(call.queue()),
        plan_(plan),
        batch_(batch),
        queries_(queries),
        rows_(rows),
        queries_done_(queries_done) {}

  void through(const Segment& segment) {
    if (plan_.path == Path::sieve) return sieve(segment.view);
    if (plan_.path == Path::exhaustive) return measure_all(segment.view);
    is_product_metric(batch_.formula.metric) ? scan(segment.view) : sift(segment);
  }

 private:
  /// Rounds measure only the most promising survivors, to tighten the limit. The others wait, and
  /// most are dropped unmeasured once it is tight.
  void sieve(const SegmentView& segment) {
    queue_.encode_queries(segment.frame, batch_);
    const auto launch_tiles = static_cast<int64_t>(kLaunchSeconds / seconds_for(kTileRows)) + 1;
    int64_t tile = 0;
    for (const int64_t end : round_ends(plan_, segment.tile_count, kTileRows)) {
      while (tile < end) {
        const int64_t count = std::min(launch_tiles, end - tile);
        queue_.sieve(segment, batch_, {tile, count});
        tile += count;
        advance(count * kTileRows);
      }
      queue_.shortlist(segment, batch_, false);
      settle(segment, {});
    }
    queue_.shortlist(segment, batch_, true);
    settle(segment, {});
  }

  void scan(const SegmentView& segment) {
    queue_.encode_queries(segment.frame, batch_);
    int64_t tile = 0;
    for (const int64_t end : round_ends(plan_, segment.tile_count, kTileRows)) {
      queue_.scan(segment, batch_, {tile, end - tile});
      settle(segment, {});
      advance((end - tile) * kTileRows);
      tile = end;
    }
  }

  /// The other metrics' direct path: blocks of the distance matrix, of which each round keeps
  /// the entries that could beat a query's worst.
  void sift(const Segment& segment) {
    const Side rows{segment.view.rows, segment.inspected.terms.get()};
    const Route route = route_for({batch_.formula, rows.rows.width, batch_.float64_result,
                                   queries_.facts.range.with(segment.inspected.range)});
    if (!route.tiles) return measure_all(segment.view);
    // float32 holds these counts, and rounds their ratio as `measure` does.
    const bool is_exact = (route.tiles->step == Step::bits || route.tiles->step == Step::unequal) &&
                          rows.rows.width <= 1 << 19;
    const Side queries = Side{queries_.rows, queries_.facts.terms.get()}.slice(
        batch_.queries.first, batch_.queries.count);
    int64_t row = 0;
    for (const int64_t tiles :
         round_ends(plan_, divide_up(rows.rows.count, kTileRows), kTileRows)) {
      const int64_t count = std::min(tiles * kTileRows, rows.rows.count) - row;
      const Pairs pairs{queries, rows.slice(row, count), batch_.entries, count,
                        batch_.float64_result};
      queue_.pairwise(pairs, *route.tiles, Scope::all);
      queue_.sift(batch_, {pairs, row, is_exact});
      settle(segment.view, {});
      advance(count);
      row += count;
    }
  }

  void measure_all(const SegmentView& segment) {
    int64_t row = 0;
    for (const int64_t end : round_ends(plan_, segment.rows.count, 1)) {
      settle(segment, {.chosen = false, .first = row, .count = end - row});
      advance(end - row);
      row = end;
    }
  }

  void settle(const SegmentView& segment, RowChoice rows) {
    queue_.measure(segment, batch_, rows);
    queue_.select(batch_);
  }

  double seconds_for(int64_t rows) const {
    return static_cast<double>(rows * batch_.queries.count) * plan_.pair_seconds;
  }

  void advance(int64_t rows) {
    rows_seen_ += rows;
    const double share =
        std::min(static_cast<double>(rows_seen_) / static_cast<double>(rows_), 1.0);
    call_.advance(queries_done_ ? static_cast<double>(*queries_done_) +
                                      share * static_cast<double>(batch_.queries.count)
                                : 0,
                  seconds_for(rows));
  }

  Call& call_;
  Queue& queue_;
  const Plan& plan_;
  const Batch& batch_;
  const InspectedQueries& queries_;
  int64_t rows_;
  std::optional<int64_t> queries_done_;
  int64_t rows_seen_ = 0;
};

}  // namespace

void search_exactly(Call& call, const Segments& segments, const ExactSearch& search) {
  int64_t rows = 0;
  for (const Segment& segment : segments) rows += segment.view.rows.count;
  InspectedQueries inspected{search.queries, {}};
  if (const Metric metric = search.formula.metric; !is_product_metric(metric)) {
    inspected.facts = inspect(call, {search.queries_name, search.queries}, metric, Use::scratch);
  }
  Searcher searcher(call, search, rows);
  const auto sweep_segments = [&](const Plan& plan, const Batch& batch) {
    Sweep sweep(call, plan, batch, inspected, rows,
                search.only ? std::nullopt : std::optional(searcher.queries_done()));
    for (const Segment& segment : segments) sweep.through(segment);
  };

  const Selection all = search.only.value_or(Selection{0, search.queries.count});
  const int64_t queries = all.count;
  const int64_t taken = searcher.run(search.path, all, sweep_segments);
  const int64_t left = searcher.overflowed().count + queries - taken;
  const Path other_path = path_without_sieve(searcher.problem(left), call.traits());
  searcher.run(other_path, searcher.overflowed(), sweep_segments);
  searcher.run(other_path, {all.first + taken, queries - taken, all.listed}, sweep_segments);

  call.stats().direct_queries = left;
  call.stats().path = name_of(2 * left > queries ? other_path : search.path);
}

void measure_own_rows(Call& call, const ExactSearch& search) {
  SegmentView own;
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
