// select: merges each query's newly measured rows into its sorted k best.
#include "backends/portable/sorting.hpp"

namespace nearmost::portable {
namespace {

/// A group sorts a query's best together with as many found rows as `room` has places for.
NEARMOST_KERNEL void select_in_groups(const Batch& batch, int room) {
  auto* sorted = group_array<Neighbor>(known(room));
  const int64_t query = group_number();
  const auto k = static_cast<int>(batch.k);
  const auto total = static_cast<int>(batch.found.counts[query]);
  Neighbor* best = batch.best + query * k;
  for (int i = thread_in_group(); i < k; i += kGroupThreads) sorted[i] = best[i];
  for (int first = 0; first < total; first += room - k) {
    const int size = smaller(room, 1 << (64 - leading_zeros(k + total - first - 1)));
    for (int i = thread_in_group(); k + i < size; i += kGroupThreads)
      sorted[k + i] = first + i < total ? batch.found.of(query)[first + i] : Neighbor::none();
    sort_in_group(sorted, size, size);
  }
  sync_memory();
  for (int i = thread_in_group(); i < k && total > 0; i += kGroupThreads) best[i] = sorted[i];
  if (thread_in_group() == 0) batch.chosen.counts[query] = batch.found.counts[query] = 0;
}

NEARMOST_KERNEL void sort_found(const Batch& batch, const Runs& runs) {
  runs.write_first([&](int64_t query, int64_t i) {
    return i < batch.found.counts[query] ? batch.found.of(query)[i] : Neighbor::none();
  });
}

NEARMOST_KERNEL void merge_found(const Batch& batch, const Runs& found, Neighbor* merged) {
  const int64_t query = thread_number() / (batch.k + found.length);
  const int64_t at = thread_number() - query * (batch.k + found.length);
  if (query >= batch.queries.count) return;
  if (at == 0) batch.chosen.counts[query] = batch.found.counts[query] = 0;
  const Neighbor* best = batch.best + query * batch.k;
  const Neighbor item = at < batch.k ? best[at] : found.at(query)[at - batch.k];
  const int64_t place = at < batch.k ? merged_place(item, at, false, found.at(query), found.length)
                                     : merged_place(item, at - batch.k, true, best, batch.k);
  if (place < batch.k) merged[query * batch.k + place] = item;
}

}  // namespace

void PortableQueue::select(const Batch& batch) {
  constexpr int kSmallRoom = 64;
  constexpr int kSmallGroup = 32;
  const int64_t queries = batch.queries.count;
  // A group takes about a turn for each row that was found.
  if (2 * batch.k <= kLongestRun && 2 * int64_t{batch.found.capacity} < most_turns()) {
    const bool is_small = 2 * batch.k <= kSmallRoom && queries * kSmallGroup >= busy_threads() / 8;
    return launch(KERNEL(select_in_groups), {queries, is_small ? kSmallGroup : kMostThreads}, batch,
                  is_small ? kSmallRoom : kLongestRun);
  }
  Runs found;
  const Buffer sorted = sort_lines(queries, batch.found.capacity, batch.k, found,
                                   [&] { launch(KERNEL(sort_found), found.grid(), batch, found); });
  Neighbor* merged = nullptr;
  const Buffer memory = scratch(queries * batch.k, merged);
  launch(KERNEL(merge_found), threads_for(queries * (batch.k + found.length)), batch, found,
         merged);
  copy(batch.best, merged, queries * batch.k * int64_t{sizeof(Neighbor)});
}

}  // namespace nearmost::portable
