// shortlist: applies the sieve's second test and chooses the survivors to measure next.
#include "backends/portable/rows.hpp"

namespace nearmost::portable {
namespace {

/// Upper bounds are ranked into this many bins, and a bin is chosen whole.
constexpr int kBinBits = 7;
constexpr int kBins = 1 << kBinBits;

struct Tallies {
  uint32_t alive;
  uint32_t least_key;
  uint32_t greatest_key;
  uint32_t chosen;
  uint32_t kept;
  uint32_t last_bin;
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

NEARMOST_KERNEL void shortlist_queries(const SegmentView& segment, const Batch& batch,
                                       const Shortlisting& how) {
  Tallies& tallies = *group_array<Tallies>(1);
  auto* bins = group_array<uint32_t>(kBins);
  auto* limit = group_array<float>(1);
  const int64_t query = group_number();
  const uint32_t count = batch.has_overflowed(query) ? 0 : batch.survivors.counts[query];
  const bool leads = thread_in_group() == 0;
  if (leads) tallies = {0, ~0U, 0, 0, 0, kBins, 0};
  if (leads) *limit = batch.limit(segment.frame, query);
  for (int bin = thread_in_group(); bin < kBins; bin += kGroupThreads) bins[bin] = 0;
  sync_group();
  test_survivors(segment, batch, query, count, *limit, tallies);
  sync_memory();

  const uint32_t alive = tallies.alive;
  const bool is_ranked = batch.is_ranked(alive, how);
  const uint32_t least = tallies.least_key;
  const int shift = larger(64 - leading_zeros(tallies.greatest_key - least) - kBinBits, 0);
  const Ranked* ranked = batch.ranking_room(query);
  const auto bin_of = [&](const Ranked& item) { return (upper_key(item) - least) >> shift; };
  for (uint32_t i = thread_in_group(); i < alive && is_ranked; i += kGroupThreads)
    add_to(bins[bin_of(ranked[i])], 1);
  sync_group();
  if (leads && is_ranked) {
    uint32_t bin = 0;
    for (uint32_t below = bins[0]; below < batch.needed(); below += bins[bin]) ++bin;
    tallies.last_bin = bin;
    const uint32_t cutoff = least + smaller(((bin + 1) << shift) - 1, tallies.greatest_key - least);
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
        (choice == Shortlisting::Choice::promising && bin_of(item) <= tallies.last_bin)) {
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
