// measure_pairs: entries of a distance matrix, pair by pair.
#include <algorithm>
#include <bit>

#include "backends/portable/pair.hpp"

namespace nearmost::portable {
namespace {

constexpr int kTileEntries = kTileRows * kTileRows;
constexpr int kLongestSpan = 2048;

struct Measuring {
  Formula formula;
  double sign;
  int crew_size;
};

void measure_entry(const Pairs& pairs, const Measuring& how, int64_t i, int64_t j) {
  with_stored_type(pairs.a.rows.dtype, [&](auto element) {
    using T = decltype(element);
    const Crew crew(how.crew_size);
    const int64_t width = pairs.a.rows.width;
    const T* a = pairs.a.rows.row<T>(i);
    const T* b = pairs.b.rows.row<T>(j);
    const Sums sums = sum_pair(how.formula.metric, a, b, width, crew);
    const double distance =
        distance_of(how.formula, sums, pairs.float64_entries, a, b, width, crew);
    if (crew.leads()) pairs.write(i, j, entry_of(how.formula.metric, sums, distance, how.sign));
  });
}

void know(const Pairs& pairs, const Measuring& how) {
  known(pairs.a.rows.dtype);
  known(pairs.float64_entries);
  known(how.formula.metric);
  known(how.crew_size);
}

/// The shorter side varies fastest, so that the longer is read from memory once.
NEARMOST_KERNEL void measure_all(const Pairs& pairs, const Measuring& how) {
  know(pairs, how);
  const int64_t pair = Crew(how.crew_size).number();
  const int64_t rows = pairs.a.rows.count;
  const int64_t columns = pairs.b.rows.count;
  if (pair >= rows * columns) return;
  const int64_t i = rows < columns ? pair % rows : pair / columns;
  const int64_t j = rows < columns ? pair / rows : pair % columns;
  if (pairs.is_wanted(i / kTileRows, j / kTileRows)) measure_entry(pairs, how, i, j);
}

/// A group lists the doubts among `span` entries of a tile, and its crews share them out.
NEARMOST_KERNEL void measure_doubts(const Pairs& pairs, const Measuring& how, int span) {
  know(pairs, how);
  uint32_t& count = *group_array<uint32_t>(1);
  auto* places = group_array<int>(kLongestSpan);
  const int64_t tile = group_number() / (kTileEntries / span);
  const int first = static_cast<int>(group_number() % (kTileEntries / span)) * span;
  const int end = pairs.has_few_doubts(tile) ? first + span : first;
  const int64_t top = tile / pairs.tile_columns() * kTileRows;
  const int64_t left = tile % pairs.tile_columns() * kTileRows;
  if (thread_in_group() == 0) count = 0;
  sync_group();
  for (int place = first + thread_in_group(); place < end; place += kGroupThreads) {
    const int64_t i = top + place / kTileRows;
    const int64_t j = left + place % kTileRows;
    if (i < pairs.a.rows.count && j < pairs.b.rows.count && std::isnan(pairs.read(i, j)))
      places[add_to(count, 1)] = place;
  }
  sync_group();
  const uint32_t listed = count;
  for (uint32_t i = thread_in_group() / how.crew_size; i < listed;
       i += kGroupThreads / how.crew_size)
    measure_entry(pairs, how, top + places[i] / kTileRows, left + places[i] % kTileRows);
}

}  // namespace

void PortableQueue::measure_pairs(const Pairs& pairs, Formula formula, double sign, Scope scope) {
  constexpr int kFewestThreads = 32;
  const int crew = crew_for(pairs.a.rows.width, formula.metric);
  const Measuring how{formula, sign, crew};
  const int64_t all = pairs.a.rows.count * pairs.b.rows.count;
  if (scope == Scope::all)
    return launch(KERNEL(measure_all),
                  threads_for(all, crew).over(all, pairs.a.rows.width, formula.metric), pairs, how);
  const int threads = std::max(crew, kFewestThreads);
  const int64_t pairs_each = most_turns() / turns_to_measure(pairs.a.rows, formula.metric, crew);
  const auto span = static_cast<int>(std::bit_floor<uint64_t>(
      std::clamp<int64_t>(pairs_each * (threads / crew), 1, kLongestSpan)));
  launch(KERNEL(measure_doubts),
         {pairs.tile_rows() * pairs.tile_columns() * (kTileEntries / span), threads}, pairs, how,
         span);
}

}  // namespace nearmost::portable
