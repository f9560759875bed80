// The scratch of one batch of queries, in one allocation that every batch of a plan reuses.
#pragma once

#include "backends/batch.hpp"
#include "runtime/call.hpp"
#include "search/plan.hpp"

namespace nearmost {

class Workspace {
 public:
  /// `settings` is a batch with all but its queries and arrays filled in.
  Workspace(Call& call, const Plan& plan, const Batch& settings);

  /// Empties the lists and loads these queries.
  const Batch& start(const Matrix& queries, Selection selection);

 private:
  /// Points the batch's arrays into the memory at `base`, and returns its size.
  int64_t lay_out(const Plan& plan, const Traits& traits, char* base);

  Queue& queue_;
  Batch batch_;
  int64_t queries_;
  Buffer memory_;
};

}  // namespace nearmost
