// Takes a batch of queries through segments, in rounds of growing size.
#pragma once

#include "search/exact.hpp"
#include "search/plan.hpp"

namespace nearmost {

struct InspectedQueries {
  Matrix rows;
  Inspected facts;  ///< only for a metric that the sieve cannot bound
};

class Sweeper {
 public:
  /// Under a metric that the sieve cannot bound, it checks the queries, unless they are listed.
  Sweeper(Call& call, const ExactSearch& search, const Segments& segments);

  int64_t rows() const { return rows_; }

  /// Without `queries_done` it leaves the progress as it is.
  void sweep(const Plan& plan, const Batch& batch, std::span<const Segment> segments,
             std::optional<int64_t> queries_done) const;

 private:
  InspectedQueries inspected(const Matrix& queries) const;

  Call& call_;
  const ExactSearch& search_;
  InspectedQueries queries_;
  int64_t rows_ = 0;
};

}  // namespace nearmost
