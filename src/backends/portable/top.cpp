// group_best and top: the k best scores of each row.
#include <algorithm>

#include "backends/portable/sorting.hpp"

namespace nearmost::portable {
namespace {

/// A crew shares a group of scores.
NEARMOST_KERNEL void find_group_best(const GroupBest& groups, int crew_size, bool whole_quads) {
  with_stored_type(known(groups.scores.dtype), [&](auto element) {
    using T = decltype(element);
    using Real = RealFor<T>;
    const Crew crew(known(crew_size));
    const int64_t row = crew.number() / groups.groups();
    const int64_t first = (crew.number() - row * groups.groups()) * groups.group;
    const bool is_there = row < groups.scores.count;
    const int64_t end = is_there ? smaller(first + groups.group, groups.scores.width) : 0;
    KeyFor<Real> best = ~KeyFor<Real>{0};
    for (int64_t column = first + crew.member() * kQuad; column < end;
         column += crew_size * kQuad) {
      const Quad<T> quad = load_quad(groups.scores.row<T>(row), column, end, known(whole_quads));
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        const auto key = rank_key<Real>(value_of(quad.values[i]), groups.largest);
        best = column + i < end ? smaller(best, key) : best;
      }
    }
    best = crew.least(best);
    if (is_there && crew.leads())
      static_cast<Real*>(groups.best)[crew.number()] = score_of<Real>(best, groups.largest);
  });
}

NEARMOST_KERNEL void sort_candidates(const Top& top, int64_t first_row, const Runs& runs) {
  with_stored_type(known(top.scores.dtype), [&](auto element) {
    using T = decltype(element);
    runs.write_first([&](int64_t line, int64_t i) {
      const int64_t row = first_row + line;
      if (i >= top.candidates()) return Neighbor::none();
      const int64_t column = top.groups != nullptr ? top.column_in_groups(row, i) : i;
      if (column >= top.scores.width) return Neighbor::none();
      const Neighbor item = top.item<T>(row, column);
      return item < top.first_item<T>(row) ? Neighbor::none() : item;
    });
  });
}

NEARMOST_KERNEL void write_top(const Top& top, int64_t first_row, const Runs& runs) {
  const int64_t line = thread_number() / top.places;
  const int64_t place = thread_number() - line * top.places;
  if (line >= runs.lines) return;
  with_stored_type(known(top.scores.dtype), [&](auto element) {
    top.write<decltype(element)>(
        first_row + line, place,
        place < top.k ? static_cast<int64_t>(runs.at(line)[place].id) : -1);
  });
}

}  // namespace

void PortableQueue::group_best(const GroupBest& groups) {
  constexpr int64_t kScoresPerThread = 16;
  constexpr int kSharers = 8;
  const int crew = groups.group >= kSharers * kScoresPerThread ? kSharers : 1;
  launch(KERNEL(find_group_best), threads_for(groups.scores.count * groups.groups(), crew), groups,
         crew, rows_have_whole_quads(groups.scores));
}

void PortableQueue::top(const Top& top) {
  constexpr int64_t kMostItems = int64_t{1} << 22;
  const int64_t together = std::max<int64_t>(kMostItems / (top.candidates() + 1), 1);
  for (int64_t first = 0; first < top.scores.count; first += together) {
    const int64_t rows = std::min(together, top.scores.count - first);
    Runs runs;
    const Buffer memory = sort_lines(rows, top.candidates(), top.k, runs, [&] {
      launch(KERNEL(sort_candidates), runs.grid(), top, first, runs);
    });
    launch(KERNEL(write_top), threads_for(rows * top.places), top, first, runs);
  }
}

}  // namespace nearmost::portable
