// report: writes a batch's results, and lists the queries that overflowed.
#include "backends/cpu/queue.hpp"

namespace nearmost::cpu {

void CpuQueue::report(const Batch& batch, const Report& report) {
  parallel(batch.queries.count, 2 * static_cast<double>(report.columns),
           [&](int64_t begin, int64_t end) {
             for (int64_t query = begin; query < end; ++query) {
               for (int64_t column = 0; column < report.columns; ++column)
                 report.write(batch, query, column);
               if (batch.has_overflowed(query)) {
                 report.overflowed[add_to(batch.status->overflowed, 1)] = batch.queries[query];
               }
             }
           });
}

}  // namespace nearmost::cpu
