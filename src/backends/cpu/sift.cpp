// sift: chooses the rows whose entries in a block could beat a query's worst.
#include <algorithm>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/sift.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

template <class Entry>
void sift_queries(const Batch& batch, const Sift& sift, int64_t begin, int64_t end) {
  constexpr int64_t kRun = 64;  // tested together, in vectors, since few runs hold any
  const int64_t columns = sift.pairs.b.rows.count;
  for (int64_t query = begin; query < end; ++query) {
    const Entry* entries =
        static_cast<const Entry*>(sift.pairs.entries) + query * sift.pairs.stride;
    const auto bar = sift.bar<Entry>(batch.worst(query));
    for (int64_t first = 0; first < columns; first += kRun) {
      const int64_t stop = std::min(first + kRun, columns);
      int kept = 0;
      for (int64_t column = first; column < stop; ++column)
        kept += Sift::keeps(entries[column], bar) ? 1 : 0;
      for (int64_t column = first; kept != 0 && column < stop; ++column) {
        if (Sift::keeps(entries[column], bar))
          append(batch.chosen, query, static_cast<uint32_t>(sift.first_row + column));
      }
    }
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
