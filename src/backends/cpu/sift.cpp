// sift: chooses the rows whose entries in a block could beat a query's worst.
#include <algorithm>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/sift.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/cutoff-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

/// If many more than are needed could beat the worst, the least among them set a lower bar.
template <class Entry>
void sift_queries(const Batch& batch, const Sift& sift, int64_t begin, int64_t end) {
  auto* kept = reinterpret_cast<Entry*>(batch.ranking_room(begin));
  for (int64_t query = begin; query < end; ++query) {
    const Entry* entries =
        static_cast<const Entry*>(sift.pairs.entries) + query * sift.pairs.stride;
    uint32_t* rows = batch.chosen.of(query);
    uint32_t count = 0;
    for_each_not_above(entries, sift.pairs.b.rows.count, sift.bar<Entry>(batch.worst(query)),
                       [&](int64_t column) HWY_ATTR {
                         kept[count] = entries[column];
                         rows[count++] = static_cast<uint32_t>(sift.first_row + column);
                       });
    if (!batch.filter.is_active() && count > batch.needed()) {
      const Entry bar = sift.bar_over(cutoff_of(kept, count, batch.needed()));
      for_each_not_above(kept, std::exchange(count, 0), bar,
                         [&](int64_t i) HWY_ATTR { rows[count++] = rows[i]; });
    }
    batch.chosen.counts[query] = count;
  }
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::sift(const Batch& batch, const Sift& sift) {
  const DType dtype = sift.pairs.float64_entries ? DType::float64 : DType::float32;
  const auto kernel = NEARMOST_FOR_ROWS(target_.vectors, dtype, sift_queries);
  parallel(batch.queries.count, 0.3 * static_cast<double>(sift.pairs.b.rows.count),
           [&](int64_t begin, int64_t end) { kernel(batch, sift, begin, end); });
}

}  // namespace nearmost::cpu
#endif
