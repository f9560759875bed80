// shortlist: applies the sieve's second test and chooses the survivors to measure next.
#include <algorithm>

#include "backends/cpu/queue.hpp"

namespace nearmost::cpu {
namespace {

void shortlist_query(const SegmentView& segment, const Batch& batch, int64_t query, bool all) {
  constexpr uint32_t kPrefetchAhead = 16;
  const float limit = batch.limit(segment.frame, query);
  const EncodedQuery encoded = batch.encoded[query];
  const uint32_t count = batch.survivors.counts[query];
  const Filter filter = batch.filter;
  const int64_t number = batch.queries[query];
  Survivor* survivors = batch.survivors.of(query);
  Ranked* ranked = batch.ranking_room(query);

  uint32_t alive = 0;
  for (uint32_t i = 0; i < count; ++i) {
    if (i + kPrefetchAhead < count)
      __builtin_prefetch(&segment.slots[survivors[i + kPrefetchAhead].slot]);
    const Slot& slot = segment.slots[survivors[i].slot];
    const GapRange gap = gap_range(segment.frame.metric, encoded, slot, survivors[i].product);
    ranked[alive] = {survivors[i], gap.promise, slot.row};
    const bool is_row = slot.row != kNoRow && (!filter.is_active() ||
                                               filter.admits(number, segment.first_row + slot.row));
    alive += is_row && gap.lower <= limit ? 1 : 0;
  }

  const uint32_t chosen = batch.to_choose(alive, all);
  select_least(ranked, alive, chosen,
               [](const Ranked& a, const Ranked& b) { return a.promise < b.promise; });
  for (uint32_t i = 0; i < chosen; ++i) batch.chosen.of(query)[i] = ranked[i].row;
  for (uint32_t i = chosen; i < alive; ++i) survivors[i - chosen] = ranked[i].survivor;
  batch.chosen.counts[query] = chosen;
  batch.survivors.counts[query] = alive - chosen;
}

}  // namespace

void CpuQueue::shortlist(const SegmentView& segment, const Batch& batch, bool all) {
  parallel(batch.queries.count, 50 + 10 * mean_length(batch.survivors, batch.queries.count),
           [&](int64_t begin, int64_t end) {
             for (int64_t query = begin; query < end; ++query) {
               if (!batch.has_overflowed(query)) shortlist_query(segment, batch, query, all);
             }
           });
}

}  // namespace nearmost::cpu
