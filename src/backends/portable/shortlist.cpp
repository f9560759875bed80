// shortlist: applies the sieve's second test and chooses the survivors to measure next.
#include "backends/portable/rows.hpp"

namespace nearmost::portable {
namespace {

/// Promises are ranked into this many bins, and a bin is chosen whole.
constexpr int kBinBits = 7;
constexpr int kBins = 1 << kBinBits;

struct Tallies {
  uint32_t alive;
  uint32_t least_key;
  uint32_t greatest_key;
  uint32_t chosen;
  uint32_t kept;
  uint32_t last_bin;
};

uint32_t promise_key(const Ranked& ranked) { return rank_key(ranked.promise, false); }

/// Copies the survivors that pass to the ranking room.
void test_survivors(const SegmentView& segment, const Batch& batch, int64_t query, uint32_t count,
                    float limit, Tallies& tallies) {
  const EncodedQuery encoded = batch.encoded[query];
  const int64_t number = batch.queries[query];
  for (uint32_t i = thread_in_group(); i < count; i += kGroupThreads) {
    const Survivor survivor = batch.survivors.of(query)[i];
    const Slot slot = segment.slots[survivor.slot];
    const GapRange gap = gap_range(segment.frame.metric, encoded, slot, survivor.product);
    if (slot.row == kNoRow || !(gap.lower <= limit) ||
        !batch.filter.admits(number, segment.first_row + slot.row))
      continue;
    const Ranked ranked{survivor, gap.promise, slot.row};
    batch.ranking_room(query)[add_to(tallies.alive, 1)] = ranked;
    lower_to(tallies.least_key, promise_key(ranked));
    raise_to(tallies.greatest_key, promise_key(ranked));
  }
}

NEARMOST_KERNEL void shortlist_queries(const SegmentView& segment, const Batch& batch, bool all) {
  Tallies& tallies = *group_array<Tallies>(1);
  auto* bins = group_array<uint32_t>(kBins);
  auto* limit = group_array<float>(1);
  const int64_t query = group_number();
  const uint32_t count = batch.has_overflowed(query) ? 0 : batch.survivors.counts[query];
  const bool leads = thread_in_group() == 0;
  if (leads) tallies = {0, ~0U, 0, 0, 0, kBins};
  if (leads) *limit = batch.limit(segment.frame, query);
  for (int bin = thread_in_group(); bin < kBins; bin += kGroupThreads) bins[bin] = 0;
  sync_group();
  test_survivors(segment, batch, query, count, *limit, tallies);
  sync_memory();

  const uint32_t alive = tallies.alive;
  const uint32_t wanted = batch.to_choose(alive, all);
  const uint32_t least = tallies.least_key;
  const int shift = larger(64 - leading_zeros(tallies.greatest_key - least) - kBinBits, 0);
  const Ranked* ranked = batch.ranking_room(query);
  const auto bin_of = [&](const Ranked& item) { return (promise_key(item) - least) >> shift; };
  for (uint32_t i = thread_in_group(); i < alive && wanted < alive; i += kGroupThreads)
    add_to(bins[bin_of(ranked[i])], 1);
  sync_group();
  if (leads && wanted < alive) {
    uint32_t bin = 0;
    for (uint32_t below = bins[0]; below < wanted; below += bins[bin]) ++bin;
    tallies.last_bin = bin;
  }
  sync_group();

  for (uint32_t i = thread_in_group(); i < alive; i += kGroupThreads) {
    const Ranked item = ranked[i];
    if (bin_of(item) <= tallies.last_bin) {
      batch.chosen.of(query)[add_to(tallies.chosen, 1)] = item.row;
    } else {
      batch.survivors.of(query)[add_to(tallies.kept, 1)] = item.survivor;
    }
  }
  sync_group();
  if (!leads || count == 0) return;
  batch.chosen.counts[query] = tallies.chosen;
  batch.survivors.counts[query] = tallies.kept;
}

}  // namespace

void PortableQueue::shortlist(const SegmentView& segment, const Batch& batch, bool all) {
  constexpr int kSmallGroup = 64;
  const bool is_small = batch.queries.count * kSmallGroup >= busy_threads();
  launch(KERNEL(shortlist_queries), {batch.queries.count, is_small ? kSmallGroup : kMostThreads},
         segment, batch, all);
}

}  // namespace nearmost::portable
