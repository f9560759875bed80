// measure: the canonical distances of a batch's chosen rows.
#include <algorithm>

#include "backends/portable/pair.hpp"

namespace nearmost::portable {
namespace {

bool is_excluded(const Exclusions& exclusions, int64_t query, int64_t id) {
  bool is_listed = exclusions.is_own(query, id);
  if (exclusions.ids.width > Exclusions::kWidestUnsorted)
    return is_listed || exclusions.is_among_sorted(query, id);
  for (int64_t i = 0; i < exclusions.ids.width; ++i)
    is_listed |= exclusions.ids.row<int64_t>(query)[i] == id;
  return is_listed;
}

/// A crew measures a pair, and `crews` of them share a query's rows.
NEARMOST_KERNEL void measure_rows(const SegmentView& segment, const Batch& batch,
                                  const RowChoice& rows, int crew_size, int64_t crews) {
  known(batch.formula.metric);
  known(batch.float64_result);
  const Crew crew(known(crew_size));
  const int64_t query = crew.number() / crews;
  if (query >= batch.queries.count) return;
  const int64_t first = crew.number() - query * crews;
  const int64_t number = batch.queries[query];
  const Selection run = rows.run_of(query, number);
  const int64_t count = rows.chosen ? batch.chosen.counts[query] : run.count;
  int64_t measured = first == 0 ? count : 0;

  for (int64_t i = first; i < count; i += crews) {
    const int64_t row = rows.chosen ? batch.chosen.of(query)[i] : run[i];
    const bool is_admitted = batch.filter.admits(number, segment.first_row + row);
    measured -= is_admitted ? 0 : 1;
    if (!is_admitted) continue;
    const double distance = with_stored_type(known(segment.rows.dtype), [&](auto element) {
      return distance_between(batch.formula, batch.float64_result,
                              batch.values + query * batch.padded_width,
                              segment.rows.row<decltype(element)>(row), segment.rows.width, crew);
    });
    if (!crew.leads()) continue;
    const int64_t id = segment.id_of(row);
    const Neighbor neighbor{key_of(distance, batch.float64_result), static_cast<uint64_t>(id)};
    if (std::isnan(distance)) {
      lower_wide_to(batch.status->first_bad_row, segment.first_row + row);
    } else if (neighbor < batch.worst(query) && !is_excluded(batch.exclusions, number, id)) {
      append(batch.found, query, neighbor);
    }
  }
  if (measured != 0 && crew.leads()) add_to_wide(batch.status->rows_measured, measured);
}

}  // namespace

void PortableQueue::measure(const SegmentView& segment, const Batch& batch, RowChoice rows) {
  // The host does not know how many rows were chosen; it is seldom more than this many times k.
  constexpr int64_t kChosenPerNeighbor = 32;
  // Enough threads to fill the device several times over, so that the last ones matter little.
  constexpr int64_t kFillings = 2;
  const int crew = crew_for(segment.rows.width, batch.formula.metric);
  const int64_t most = rows.chosen ? batch.chosen.capacity : rows.count;
  const int64_t usual = rows.chosen ? std::min(kChosenPerNeighbor * batch.needed(), most) : most;
  const int64_t turns = turns_to_measure(segment.rows, batch.formula.metric, crew) +
                        std::min(batch.exclusions.ids.width, Exclusions::kWidestUnsorted);
  const int64_t crews =
      std::max({std::min(usual, divide_up(kFillings * busy_threads(), batch.queries.count * crew)),
                divide_up(most, std::max<int64_t>(most_turns() / turns, 1)), int64_t{1}});
  launch(KERNEL(measure_rows),
         threads_for(batch.queries.count * crews, crew)
             .over(batch.queries.count * (rows.chosen ? batch.needed() : most), segment.rows.width,
                   batch.formula.metric),
         segment, batch, rows, crew, crews);
}

}  // namespace nearmost::portable
