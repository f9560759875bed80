// tally: moves rows between the clusters' sums, with integer atomics.
#include <algorithm>
#include <bit>

#include "backends/portable/rows.hpp"

namespace nearmost::portable {
namespace {

/// `from` may be null.
void move_term(const ClusterSums& sums, double rest, int64_t* from, int64_t* to, int64_t column) {
  for (int limb = 0; limb < sums.format.limbs && rest != 0; ++limb) {
    const int64_t digit = sums.format.take_digit(rest);
    const int64_t at = limb * sums.limb_stride() + column;
    if (digit == 0) continue;
    add_to_wide(reinterpret_cast<uint64_t&>(to[at]), digit);
    if (from != nullptr) add_to_wide(reinterpret_cast<uint64_t&>(from[at]), -digit);
  }
}

/// A crew takes a row. Its last column is the weight.
NEARMOST_KERNEL void move_rows(const Tally& tally, int crew_size) {
  const ClusterSums& sums = tally.sums;
  const Crew crew(crew_size);
  const int64_t number = crew.number();
  if (number >= tally.rows.values.count || tally.counted[number] == tally.labels[number]) return;
  const int64_t first = number / tally.rows.count * tally.k;
  const uint32_t copy = static_cast<uint32_t>(number) % sums.copies;
  const int left = tally.counted[number];
  int64_t* from = left >= 0 ? sums.of(first + left, copy) : nullptr;
  int64_t* to = sums.of(first + tally.labels[number], copy);
  const double weight = tally.weights.of(number);
  const double unit = tally.weights.unit_of(number);
  with_stored_type(known(tally.rows.values.dtype), [&](auto element) {
    const auto* row = tally.rows.values.row<decltype(element)>(number);
    for (int64_t column = crew.member(); column <= sums.width; column += crew_size) {
      const double term = column < sums.width ? tally.term(value_of(row[column]), weight, unit)
                                              : tally.weight_term(weight);
      move_term(sums, term, from, to, column);
    }
  });
}

NEARMOST_KERNEL void note_labels(const Tally& tally) {
  if (thread_number() < tally.rows.values.count)
    tally.counted[thread_number()] = static_cast<int32_t>(tally.labels[thread_number()]);
}

}  // namespace

void PortableQueue::tally(const Tally& tally) {
  const Matrix& rows = tally.rows.values;
  const int crew =
      std::max(static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(rows.width, 32))),
               crew_for(rows.width));
  launch(KERNEL(move_rows), threads_for(rows.count, crew).over(rows.count, rows.width), tally,
         crew);
  launch(KERNEL(note_labels), threads_for(rows.count), tally);
}

}  // namespace nearmost::portable
