// merge: each query's best among several searches' results, with a thread to a query.
#include "backends/portable/queue.hpp"

namespace nearmost::portable {
namespace {

NEARMOST_KERNEL void merge_shards(const Merging& merging) {
  known(merging.float64_result);
  if (thread_number() < merging.queries) merging.run(thread_number(), LowerTo());
}

}  // namespace

void PortableQueue::merge(const Merging& merging) {
  launch(KERNEL(merge_shards), threads_for(merging.queries), merging);
}

}  // namespace nearmost::portable
