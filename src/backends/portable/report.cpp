// report: writes a batch's results, and lists the queries that overflowed.
#include "backends/portable/queue.hpp"

namespace nearmost::portable {
namespace {

NEARMOST_KERNEL void report_best(const Batch& batch, const Report& report) {
  known(batch.float64_result);
  const int64_t query = thread_number() / report.columns;
  const int64_t column = thread_number() - query * report.columns;
  if (query >= batch.queries.count) return;
  report.write(batch, query, column);
  if (column == 0 && batch.has_overflowed(query))
    report.overflowed[add_to_wide(batch.status->overflowed, 1)] = batch.queries[query];
}

}  // namespace

void PortableQueue::report(const Batch& batch, const Report& report) {
  launch(KERNEL(report_best), threads_for(batch.queries.count * report.columns), batch, report);
}

}  // namespace nearmost::portable
