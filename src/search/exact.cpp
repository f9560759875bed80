// Exact search over a list of segments, for every back end.
//
// Only measured rows enter a query's k best, and only its k-th best sets its limit. Whatever the
// filters keep or the rounds are, the result is therefore the k least (distance, id) of all rows.
#include "search/exact.hpp"

#include <algorithm>

#include "runtime/staging.hpp"
#include "search/plan.hpp"
#include "search/workspace.hpp"

namespace nearmost {
namespace {

// One launch is kept to about this long, so that the caller can stop between two.
constexpr double kLaunchSeconds = 0.1;
// If the sieve fails more than this share of the queries so far, the rest do not try it.
constexpr double kMostOverflow = 0.75;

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

/// Takes queries through a path in batches, and keeps count.
class Searcher {
 public:
  Searcher(Call& call, const ExactSearch& search, int64_t rows)
      : call_(call), search_(search), rows_(rows), on_device_(call.make_status()) {}

  Problem problem(int64_t queries) const {
    const int64_t k = std::clamp<int64_t>(rows_, 1, search_.report.columns);
    return {queries,
            rows_,
            search_.queries.width,
            k,
            search_.exclusions.per_query(),
            search_.formula.metric};
  }

  /// `fill(plan, batch)` finds a batch's best rows. Returns how many queries were taken, which is
  /// fewer than all if the sieve is seen not to pay.
  template <class Fill>
  int64_t run(Path path, Selection queries, const Fill& fill) {
    if (queries.count == 0) return 0;
    const Problem shape = problem(queries.count);
    const Plan plan = plan_for(path, shape, call_.traits());
    Workspace workspace(call_, plan, settings(shape.k));
    if (path == Path::sieve) overflowed_ = call_.allocate<int64_t>(queries.count, Use::lists);
    Report report = search_.report;
    report.overflowed = overflowed_.get();

    int64_t taken = 0;
    while (taken < queries.count && (path != Path::sieve || is_sieve_paying(taken))) {
      const int64_t count = std::min(plan.batch_queries, queries.count - taken);
      const Batch& batch =
          workspace.start(search_.queries, {queries.first + taken, count, queries.listed});
      fill(plan, batch);
      call_.queue().report(batch, report);
      read_status();
      taken += count;
      taken_ += count;
    }
    return taken;
  }

  Selection overflowed() const {
    return {0, static_cast<int64_t>(status_.overflowed), overflowed_.get()};
  }
  int64_t queries_done() const { return taken_ - overflowed().count; }

 private:
  Batch settings(int64_t k) const {
    Batch batch;
    batch.k = k;
    batch.formula = search_.formula;
    batch.float64_result = search_.float64_result;
    batch.exclusions = search_.exclusions;
    batch.padded_width = round_up(search_.queries.width, kColumnPadding);
    batch.status = on_device_.get();
    return batch;
  }

  bool is_sieve_paying(int64_t taken) const {
    return static_cast<double>(status_.overflowed) <= kMostOverflow * static_cast<double>(taken);
  }

  void read_status() {
    const uint64_t measured_before = status_.rows_measured;
    status_ = Call::read(call_.queue(), on_device_.get());
    call_.stats().rows_measured += static_cast<int64_t>(status_.rows_measured - measured_before);
    // A bad query makes every row's distance NaN, so queries are judged first.
    if (status_.first_bad_converted != Status::kNone)
      refuse_non_finite(search_.queries_name, status_.first_bad_converted);
    if (status_.first_bad_id != Status::kNone) refuse_non_finite("data", status_.first_bad_id);
  }

  Call& call_;
  const ExactSearch& search_;
  int64_t rows_;
  std::shared_ptr<Status> on_device_;
  std::shared_ptr<int64_t> overflowed_;
  Status status_;
  int64_t taken_ = 0;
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
