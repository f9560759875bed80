// Takes a search's queries through a plan in batches, reports their results, and keeps count.
#pragma once

#include <functional>

#include "search/exact.hpp"
#include "search/workspace.hpp"

namespace nearmost {

/// For so many of its queries, among so many rows.
Problem problem_of(const ExactSearch& search, int64_t queries, int64_t rows);

/// Rows that are on the device only for a while are met in turns. Every batch of queries takes each
/// turn before any takes the next, and keeps its best from one to another.
struct RowTurns {
  int64_t count = 1;
  std::function<void(int64_t)> start = [](int64_t /*turn*/) {};
};

class Searcher {
 public:
  /// Finds a batch's best rows.
  using Fill = std::function<void(const Plan&, const Batch&)>;

  Searcher(Call& call, const ExactSearch& search, int64_t rows)
      : call_(call), search_(search), rows_(rows), on_device_(call.make_status()) {}

  Problem problem(int64_t queries) const { return problem_of(search_, queries, rows_); }

  /// Returns how many queries were taken. On codes, which is the sieve's path, that is fewer than
  /// all if most are seen to overflow.
  int64_t run(Plan plan, Selection queries, const Fill& fill, const RowTurns& turns = {});
  int64_t run(Path path, Selection queries, const Fill& fill, const RowTurns& turns = {});

  Selection overflowed() const {
    return {0, static_cast<int64_t>(status_.overflowed), overflowed_.get()};
  }
  int64_t queries_done() const { return taken_ - overflowed().count; }

 private:
  /// Where the device is short of memory, it makes the plan's batches smaller.
  Workspace fitting_workspace(Plan& plan, int64_t k) const;
  Batch settings(int64_t k) const;
  void read_status();

  Call& call_;
  const ExactSearch& search_;
  int64_t rows_;
  std::shared_ptr<Status> on_device_;
  std::shared_ptr<int64_t> overflowed_;
  Status status_;
  int64_t taken_ = 0;
};

}  // namespace nearmost
