// select: merges each query's newly measured rows into its sorted k best.
#include <algorithm>

#include "backends/cpu/queue.hpp"
#include "backends/cpu/sorter.hpp"

namespace nearmost::cpu {
namespace {

void merge_into(Neighbor* best, int64_t k, const Neighbor* found, int64_t count) {
  // Merging from the back needs no room: what falls past the k-th place is not written.
  int64_t old = std::lower_bound(best, best + k, Neighbor::none()) - best;
  while (count > 0 && old > 0) {
    const int64_t place = old + count - 1;
    const Neighbor last = found[count - 1] < best[old - 1] ? best[--old] : found[--count];
    if (place < k) best[place] = last;
  }
  std::copy_n(found, count, best);
}

}  // namespace

void CpuQueue::select(const Batch& batch) {
  const double length = mean_length(batch.found, batch.queries.count);
  parallel(batch.queries.count, 5 + 10 * length, [&](int64_t begin, int64_t end) {
    Sorter sorter;
    for (int64_t query = begin; query < end; ++query) {
      if (const int64_t count = batch.found.counts[query]; count > 0) {
        sorter.sort_least(batch.found.of(query), count, batch.k);
        merge_into(batch.best + query * batch.k, batch.k, batch.found.of(query),
                   std::min(count, batch.k));
      }
      batch.chosen.counts[query] = 0;
      batch.found.counts[query] = 0;
    }
  });
}

}  // namespace nearmost::cpu
