// Takes a search's queries through a plan in batches, reports their results, and keeps count.
#include "search/searcher.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/staging.hpp"

namespace nearmost {
namespace {

// If codes fail more than this share of the queries so far, the rest do not try them.
constexpr double kMostOverflow = 0.75;

}  // namespace

Problem Searcher::problem(int64_t queries) const {
  const int64_t k = std::clamp<int64_t>(rows_, 1, search_.report.columns);
  const auto needed = static_cast<double>(k + search_.exclusions.per_query());
  return {queries,
          rows_,
          search_.queries.width,
          k,
          std::llround(needed / search_.admitted_share) - k,
          search_.formula.metric};
}

int64_t Searcher::run(Path path, Selection queries, const Fill& fill) {
  if (queries.count == 0) return 0;
  return run(plan_for(path, problem(queries.count), call_.traits()), queries, fill);
}

int64_t Searcher::run(Plan plan, Selection queries, const Fill& fill) {
  if (queries.count == 0) return 0;
  const bool is_on_codes = plan.path == Path::sieve;
  if (is_on_codes) overflowed_ = call_.allocate<int64_t>(queries.count, Use::lists);
  Workspace workspace = fitting_workspace(plan, problem(queries.count).k);
  Report report = search_.report;
  report.overflowed = overflowed_.get();

  int64_t taken = 0;
  while (taken < queries.count &&
         (!is_on_codes ||
          static_cast<double>(status_.overflowed) <= kMostOverflow * static_cast<double>(taken))) {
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

Workspace Searcher::fitting_workspace(Plan& plan, int64_t k) const {
  for (;; plan.batch_queries /= 2) {
    try {
      return {call_, plan, settings(k)};
    } catch (const OutOfMemory&) {
      if (plan.batch_queries == 1) throw;
    }
  }
}

Batch Searcher::settings(int64_t k) const {
  Batch batch;
  batch.k = k;
  batch.formula = search_.formula;
  batch.float64_result = search_.float64_result;
  batch.exclusions = search_.exclusions;
  batch.filter = search_.filter;
  batch.bound = search_.bound;
  batch.padded_width = round_up(search_.queries.width, kColumnPadding);
  batch.status = on_device_.get();
  return batch;
}

void Searcher::read_status() {
  const Status before = std::exchange(status_, Call::read(call_.queue(), on_device_.get()));
  Stats& stats = call_.stats();
  stats.rows_measured += static_cast<int64_t>(status_.rows_measured - before.rows_measured);
  stats.hops += static_cast<int64_t>(status_.hops - before.hops);
  stats.rows_compared += static_cast<int64_t>(status_.rows_compared - before.rows_compared);
  // A bad query makes every row's distance NaN, so queries are judged first.
  if (status_.first_bad_converted != Status::kNone)
    refuse_non_finite(search_.queries_name, status_.first_bad_converted);
  if (status_.first_bad_row != Status::kNone) refuse_non_finite("data", status_.first_bad_row);
}

}  // namespace nearmost
