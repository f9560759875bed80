// shortlist: applies the sieve's second test and chooses the survivors to measure next.
#include "backends/portable/rows.hpp"

namespace nearmost::portable {
namespace {

/// Upper bounds are ranked into this many bins, and those of one bin again. A bin is chosen whole.
constexpr int kBinBits = 7;
constexpr int kBins = 1 << kBinBits;

struct Tallies {
  uint32_t alive;
  uint32_t least_key;  ///< of those among which the cutoff is
  uint32_t greatest_key;
  uint32_t chosen;
  uint32_t kept;
  uint32_t below;  ///< `least_key`
  uint32_t left;
};

uint32_t upper_key(const Ranked& ranked) { return rank_key(ranked.gap.upper, false); }

/// Copies the survivors that pass to the ranking room.
void test_survivors(const SegmentView& segment, const Batch& batch, int64_t query, uint32_t count,
                    float limit, Tallies& tallies) {
  const EncodedQuery encoded = batch.encoded[query];
  const int64_t number = batch.queries[query];
  for (uint32_t i = thread_in_group(); i < count; i += kGroupThreads) {
    const Survivor survivor = batch.survivors.of(query)[i];
    const Slot slot = segment.slots[survivor.slot];
    const GapRange gap = gap_range(segment.frame, encoded, slot, survivor.product);
    if (slot.row == kNoRow || !(gap.lower <= limit) ||
        !batch.filter.admits(number, segment.first_row + slot.row))
      continue;
    const Ranked ranked{survivor, gap};
    batch.ranking_room(query)[add_to(tallies.alive, 1)] = ranked;
    lower_to(tallies.least_key, upper_key(ranked));
    raise_to(tallies.greatest_key, upper_key(ranked));
  }
}

/// Narrows the tallies' keys to the bin that holds the `needed`-th of `count` survivors.
void narrow_keys(const Ranked* ranked, uint32_t count, int64_t needed, uint32_t* bins,
                 Tallies& tallies) {
  const uint32_t least = tallies.least_key;
  const uint32_t span = tallies.greatest_key - least;
  const int shift = larger(64 - leading_zeros(span) - kBinBits, 0);
  for (int bin = thread_in_group(); bin < kBins; bin += kGroupThreads) bins[bin] = 0;
  sync_group();
  for (uint32_t i = thread_in_group(); i < count; i += kGroupThreads) {
    const uint32_t above = upper_key(ranked[i]) - least;
    if (above <= span) add_to(bins[above >> shift], 1);
  }
  sync_group();
  if (thread_in_group() == 0 && count > 0) {
    uint32_t bin = 0;
    uint32_t below = tallies.below;
    for (; below + bins[bin] < needed; ++bin) below += bins[bin];
    tallies.below = below;
    tallies.least_key = least + (bin << shift);
    tallies.greatest_key = least + smaller(((bin + 1) << shift) - 1, span);
  }
  sync_group();
}

NEARMOST_KERNEL void shortlist_queries(const SegmentView& segment, const Batch& batch,
                                       const Shortlisting& how) {
  Tallies& tallies = *group_array<Tallies>(1);
  auto* bins = group_array<uint32_t>(kBins);
  auto* limit = group_array<float>(1);
  const int64_t query = group_number();
  const uint32_t count = batch.has_overflowed(query) ? 0 : batch.survivors.counts[query];
  const bool leads = thread_in_group() == 0;
  if (leads) tallies = {0, ~0U, 0, 0, 0, 0, 0};
  if (leads) *limit = batch.limit(segment.frame, query);
  sync_group();
  test_survivors(segment, batch, query, count, *limit, tallies);
  sync_memory();

  const uint32_t alive = tallies.alive;
  const bool is_ranked = batch.is_ranked(alive, how);
  const Ranked* ranked = batch.ranking_room(query);
  narrow_keys(ranked, is_ranked ? alive : 0, batch.needed(), bins, tallies);
  narrow_keys(ranked, is_ranked ? alive : 0, batch.needed(), bins, tallies);
  const uint32_t cutoff = tallies.greatest_key;
  if (leads && is_ranked) {
    const auto upper = score_of<float>(cutoff, false);
    *limit = smaller(*limit, limit_over(segment.frame, batch.encoded[query], upper));
    batch.encoded[query].ceiling = *limit;
  }
  sync_group();
  for (uint32_t i = thread_in_group(); i < alive && is_ranked; i += kGroupThreads) {
    if (ranked[i].gap.lower <= *limit) add_to(tallies.left, 1);
  }
  sync_group();

  const Shortlisting::Choice choice =
      is_ranked ? batch.choice_among(tallies.left, how) : Shortlisting::Choice::all;
  for (uint32_t i = thread_in_group(); i < alive; i += kGroupThreads) {
    const Ranked item = ranked[i];
    if (item.gap.lower > *limit) continue;
    if (choice == Shortlisting::Choice::all ||
        (choice == Shortlisting::Choice::promising && upper_key(item) <= cutoff)) {
      batch.chosen.of(query)[add_to(tallies.chosen, 1)] = segment.slots[item.survivor.slot].row;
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

void PortableQueue::shortlist(const SegmentView& segment, const Batch& batch, Shortlisting how) {
  constexpr int kSmallGroup = 64;
  const bool is_small = batch.queries.count * kSmallGroup >= busy_threads();
  launch(KERNEL(shortlist_queries), {batch.queries.count, is_small ? kSmallGroup : kMostThreads},
         segment, batch, how);
}

}  // namespace nearmost::portable
