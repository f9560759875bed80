// Takes a search's queries through a plan in batches, reports their results, and keeps count.
#include "search/searcher.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/staging.hpp"

namespace nearmost {
namespace {

// If codes fail more than this share of the queries so far, the rest do not try them.
constexpr double kMostOverflow = 0.75;

/// What queries have found, and whether they have overflowed, from one turn to the next.
class Carried {
 public:
  Carried(Call& call, int64_t queries, int64_t k)
      : queue_(call.queue()),
        best_(queries > 0 ? call.allocate<Neighbor>(queries * k, Use::scratch) : nullptr),
        survivors_(queries > 0 ? call.allocate<uint32_t>(queries, Use::scratch) : nullptr) {}

  /// The batch starts at the `first` of the queries.
  void keep(const Batch& batch, int64_t first) const {
    copy(best_.get() + first * batch.k, batch.best, batch.queries.count * batch.k);
    copy(survivors_.get() + first, batch.survivors.counts, batch.queries.count);
  }

  void restore(const Batch& batch, int64_t first) const {
    copy(batch.best, best_.get() + first * batch.k, batch.queries.count * batch.k);
    copy(batch.survivors.counts, survivors_.get() + first, batch.queries.count);
  }

 private:
  template <class T>
  void copy(T* to, const T* from, int64_t count) const {
    queue_.copy(to, from, count * int64_t{sizeof(T)});
  }

  Queue& queue_;
  std::shared_ptr<Neighbor> best_;
  std::shared_ptr<uint32_t> survivors_;
};

}  // namespace

Problem problem_of(const ExactSearch& search, int64_t queries, int64_t rows) {
  const int64_t k = std::clamp<int64_t>(rows, 1, search.report.columns);
  const auto needed = static_cast<double>(k + search.exclusions.per_query());
  return {queries,
          rows,
          search.queries.width,
          k,
          std::llround(needed / search.admitted_share) - k,
          search.formula.metric};
}

int64_t Searcher::run(Path path, Selection queries, const Fill& fill, const RowTurns& turns) {
  if (queries.count == 0) return 0;
  Traits traits = call_.traits();
  traits.scratch_bytes = call_.scratch_bytes();
  if (turns.count > 1)
    traits.scratch_bytes = std::min(traits.scratch_bytes, call_.claim_room() / 4);
  return run(plan_for(path, problem(queries.count), traits), queries, fill, turns);
}

int64_t Searcher::run(Plan plan, Selection queries, const Fill& fill, const RowTurns& turns) {
  if (queries.count == 0) return 0;
  const bool is_on_codes = plan.path == Path::sieve;
  const int64_t k = problem(queries.count).k;
  if (is_on_codes) overflowed_ = call_.allocate<int64_t>(queries.count, Use::lists);
  const Carried carried(call_, turns.count > 1 ? queries.count : 0, k);
  Workspace workspace = fitting_workspace(plan, k);
  Report report = search_.report;
  report.overflowed = overflowed_.get();

  int64_t taken = 0;
  const auto do_codes_fail = [&] {
    return is_on_codes && turns.count == 1 &&
           static_cast<double>(status_.overflowed) > kMostOverflow * static_cast<double>(taken);
  };
  for (int64_t turn = 0; turn < turns.count; ++turn) {
    turns.start(turn);
    for (taken = 0; taken < queries.count && !do_codes_fail();) {
      const int64_t count = std::min(plan.batch_queries, queries.count - taken);
      const Batch& batch =
          workspace.start(search_.queries, {queries.first + taken, count, queries.listed});
      if (turn > 0) carried.restore(batch, taken);
      fill(plan, batch);
      if (turn + 1 < turns.count) {
        carried.keep(batch, taken);
      } else {
        call_.queue().report(batch, report);
        taken_ += count;
      }
      taken += count;
      // The first turn finds any bad query, long before the last.
      if (turn == 0 || turn + 1 == turns.count) read_status();
      if (turns.count > 1 && !search_.only)
        call_.advance(static_cast<double>(turn * queries.count + taken) /
                      static_cast<double>(turns.count));
    }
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
