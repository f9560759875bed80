// sift: chooses the rows whose entries in a block could beat a query's worst.
#include "backends/portable/rows.hpp"

namespace nearmost::portable {
namespace {

constexpr int kSpan = 16 * kUsualThreads;

/// A group takes a span of one query's entries.
NEARMOST_KERNEL void sift_entries(const Batch& batch, const Sift& sift) {
  const int64_t columns = sift.pairs.b.rows.count;
  const int64_t query = group_number() / divide_up(columns, kSpan);
  const int64_t first = group_number() % divide_up(columns, kSpan) * kSpan;
  const auto sift_as = [&](auto element) {
    using Entry = decltype(element);
    const Entry* line = static_cast<const Entry*>(sift.pairs.entries) + query * sift.pairs.stride;
    const auto bar = sift.bar<Entry>(batch.worst(query));
    for (int64_t column = first + thread_in_group(); column < smaller(first + kSpan, columns);
         column += kGroupThreads) {
      if (Sift::keeps(line[column], bar))
        append(batch.chosen, query, static_cast<uint32_t>(sift.first_row + column));
    }
  };
  known(sift.pairs.float64_entries) ? sift_as(double{}) : sift_as(float{});
}

}  // namespace

void PortableQueue::sift(const Batch& batch, const Sift& sift) {
  launch(KERNEL(sift_entries),
         {batch.queries.count * divide_up(sift.pairs.b.rows.count, kSpan), kUsualThreads}, batch,
         sift);
}

}  // namespace nearmost::portable
