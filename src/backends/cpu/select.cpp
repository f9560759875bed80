// select: merges each query's newly measured rows into its sorted k best.
#include <algorithm>

#include "backends/cpu/queue.hpp"

namespace nearmost::cpu {
namespace {

void merge_into(Neighbor* best, int64_t k, Neighbor* found, int64_t count) {
  select_least(found, count, k);
  count = std::min(count, k);
  std::sort(found, found + count);
  // Merging from the back needs no room: what falls past the k-th place is not written.
  int64_t old = std::lower_bound(best, best + k, Neighbor::none()) - best;
  while (count > 0) {
    const int64_t place = old + count - 1;
    const Neighbor last =
        old > 0 && found[count - 1] < best[old - 1] ? best[--old] : found[--count];
    if (place < k) best[place] = last;
  }
}

}  // namespace

void CpuQueue::select(const Batch& batch) {
  const double length = mean_length(batch.found, batch.queries.count);
  parallel(batch.queries.count, 10 + 30 * length, [&](int64_t begin, int64_t end) {
    for (int64_t query = begin; query < end; ++query) {
      merge_into(batch.best + query * batch.k, batch.k, batch.found.of(query),
                 batch.found.counts[query]);
      batch.chosen.counts[query] = 0;
      batch.found.counts[query] = 0;
    }
  });
}

}  // namespace nearmost::cpu
