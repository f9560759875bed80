// Takes a batch of queries through segments, in rounds of growing size.
#include "search/sweep.hpp"

#include <algorithm>

#include "ops/route.hpp"
#include "search/fetch.hpp"
#include "search/sketcher.hpp"

namespace nearmost {
namespace {

// While upper bounds alone leave no more survivors than this, listing a few more in the next round
// costs less than measuring now. Lists have room for twice as many.
constexpr int64_t kWaitingPerNeighbor = 4;
// Among so few rows, or with less to measure than a round costs, a second look at the last
// survivors saves less than it takes.
constexpr int64_t kFewTiles = 8;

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
    if (plan_.path == Path::exhaustive || !segment.is_encoded) return measure_all(segment.view);
    if (plan_.path == Path::sieve && segment.tree) return descend(segment);
    if (plan_.path == Path::sieve) return sieve(segment.view, segment.sketch.get());
    is_product_metric(batch_.formula.metric) ? scan(segment.view) : sift(segment);
  }

 private:
  /// Rounds measure at most the promising survivors, to tighten the limit. The others wait, and
  /// most are dropped unmeasured once it is tight.
  void sieve(const SegmentView& whole, const OwnedSketch* sketch) {
    SegmentView segment = whole;
    segment.rows = whole.rows.for_kernels();
    uint32_t most_on_sketch = 0;
    if (sketch != nullptr) {
      segment = sketch->sketch.in_place_of(whole);
      queue_.sketch_queries(segment.frame, sketch->sketch, batch_);
      most_on_sketch = static_cast<uint32_t>(most_survivors(
          {batch_.queries.count, whole.rows.count, whole.rows.width}, call_.traits()));
    } else {
      queue_.encode_queries(segment.frame, batch_);
    }
    const auto launch_tiles = static_cast<int64_t>(kLaunchSeconds / seconds_for(kTileRows)) + 1;
    const auto most_waiting =
        static_cast<uint32_t>(std::min(kWaitingPerNeighbor * (batch_.needed() + 2), kSegmentRows));
    const bool ends_at_once =
        !segment.rows.is_afar &&
        (segment.tile_count <= kFewTiles ||
         batch_.queries.count * batch_.needed() * segment.rows.width <= call_.traits().round_cost);
    int64_t tile = 0;
    const bool is_bounded = segment.first_row > 0 || batch_.bound.distance() < kInfinity;
    // With no upper bounds, a long first round under a loose limit would be measured whole.
    const Plan plan = is_bounded && sketch == nullptr ? hastened(plan_, batch_.needed()) : plan_;
    for (const int64_t end : round_ends(plan, segment.tile_count, kTileRows)) {
      while (tile < end) {
        const int64_t count = std::min(launch_tiles, end - tile);
        queue_.sieve(segment, batch_, {tile, count});
        tile += count;
        advance(count * kTileRows);
      }
      const bool is_all = end == segment.tile_count;
      queue_.shortlist(segment, batch_,
                       {false, is_all ? 0 : most_waiting, is_all && ends_at_once, most_on_sketch});
      settle(whole);
    }
    if (ends_at_once) return;
    queue_.shortlist(segment, batch_, {.takes_all = true, .most_on_sketch = most_on_sketch});
    settle(whole);
  }

  void descend(const Segment& segment) {
    queue_.descend(*segment.tree, segment.view, batch_);
    settle(segment.view);
    advance(segment.view.rows.count);
  }

  void scan(const SegmentView& segment) {
    queue_.encode_queries(segment.frame, batch_);
    int64_t tile = 0;
    for (const int64_t end : round_ends(plan_, segment.tile_count, kTileRows)) {
      queue_.scan(segment, batch_, {tile, end - tile});
      settle(segment);
      advance((end - tile) * kTileRows);
      tile = end;
    }
  }

  /// The other metrics' direct path: blocks of the distance matrix, of which each round keeps
  /// the entries that could beat a query's worst.
  void sift(const Segment& segment) {
    const Side rows{segment.view.rows, segment.inspected.terms.get()};
    const Route route = route_for({batch_.formula, rows.rows.width, batch_.float64_result,
                                   queries_.facts.range.with(segment.inspected.range)},
                                  call_.traits());
    if (!route.tiles) return measure_all(segment.view);
    // float32 holds these counts, and rounds their ratio as `measure` does.
    const bool is_exact =
        (route.tiles->step == Step::bits || route.tiles->step == Step::unequal) &&
        rows.rows.width <= 1 << 19 &&
        (call_.traits().has_exact_float32 || batch_.formula.metric != Metric::bit_jaccard);
    const Side queries = Side{queries_.rows, queries_.facts.terms.get()}.slice(
        batch_.queries.listed != nullptr ? 0 : batch_.queries.first, batch_.queries.count);
    int64_t row = 0;
    for (const int64_t tiles :
         round_ends(plan_, divide_up(rows.rows.count, kTileRows), kTileRows)) {
      const int64_t count = std::min(tiles * kTileRows, rows.rows.count) - row;
      const Pairs pairs{queries, rows.slice(row, count), batch_.entries, count,
                        batch_.float64_result};
      queue_.pairwise(pairs, *route.tiles, Scope::all);
      queue_.sift(batch_, {pairs, row, is_exact, segment.ids_ascend});
      settle(segment.view);
      advance(count);
      row += count;
    }
  }

  void measure_all(const SegmentView& segment) {
    int64_t row = 0;
    for (const int64_t end : round_ends(plan_, segment.rows.count, 1)) {
      queue_.measure(segment, batch_, {.chosen = false, .first = row, .count = end - row});
      queue_.select(batch_);
      advance(end - row);
      row = end;
    }
  }

  void settle(const SegmentView& segment) {
    measure_chosen(call_, segment, batch_);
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

Sweeper::Sweeper(Call& call, const ExactSearch& search, const Segments& segments)
    : call_(call), search_(search), queries_{search.queries, {}} {
  for (const Segment& segment : segments) rows_ += segment.view.rows.count;
  if (!is_product_metric(search.formula.metric) && !(search.only && search.only->listed != nullptr))
    queries_ = inspected(search.queries);
}

InspectedQueries Sweeper::inspected(const Matrix& queries) const {
  return {queries,
          inspect(call_, {search_.queries_name, queries}, search_.formula.metric, Use::scratch)};
}

void Sweeper::sweep(const Plan& plan, const Batch& batch, std::span<const Segment> segments,
                    std::optional<int64_t> queries_done) const {
  // Tiles of the other metrics read a run of queries.
  const bool is_gathered = batch.queries.listed != nullptr && plan.path == Path::direct &&
                           !is_product_metric(batch.formula.metric) && rows_ > 0;
  const Resident gathered =
      is_gathered ? gather(call_, search_.queries, batch.queries) : Resident{};
  const InspectedQueries queries = is_gathered ? inspected(gathered.matrix) : queries_;
  Sweep sweep(call_, plan, batch, queries, rows_, queries_done);
  for (const Segment& segment : segments) sweep.through(segment);
}

}  // namespace nearmost
