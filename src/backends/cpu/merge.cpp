// merge: each query's best among several searches' results.
#include "backends/cpu/queue.hpp"

namespace nearmost::cpu {

void CpuQueue::merge(const Merging& merging) {
  parallel(merging.queries, 5 * static_cast<double>(merging.shard_count * merging.report.columns),
           [&](int64_t begin, int64_t end) {
             for (int64_t query = begin; query < end; ++query) merging.run(query, lower_to);
           });
}

}  // namespace nearmost::cpu
