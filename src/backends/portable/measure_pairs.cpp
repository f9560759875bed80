// measure_pairs: entries of a distance matrix, pair by pair.
#include <algorithm>

#include "backends/portable/pair.hpp"

namespace nearmost::portable {
namespace {

constexpr int kTileEntries = kTileRows * kTileRows;

struct Measuring {
  Formula formula;
  double sign;
  int crew_size;
  Scope scope;
  int run;  ///< how many of a tile's entries a crew looks through for doubts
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

/// Of all pairs, the shorter side varies fastest, so that the longer is read from memory once.
NEARMOST_KERNEL void measure_entries(const Pairs& pairs, const Measuring& how) {
  known(pairs.a.rows.dtype);
  known(pairs.float64_entries);
  known(how.formula.metric);
  const int64_t number = Crew(known(how.crew_size)).number();
  const int64_t rows = pairs.a.rows.count;
  const int64_t columns = pairs.b.rows.count;
  const int crews = kTileEntries / how.run;
  const int64_t tile = number / crews;
  const bool takes_all = how.scope == Scope::all;
  const bool has_work =
      takes_all ? number < rows * columns
                : tile < pairs.tile_rows() * pairs.tile_columns() && pairs.has_few_doubts(tile);
  for (int turn = 0; has_work && turn < how.run; ++turn) {
    const int place = turn * crews + static_cast<int>(number - tile * crews);
    const int64_t i = takes_all ? (rows < columns ? number % rows : number / columns)
                                : tile / pairs.tile_columns() * kTileRows + place / kTileRows;
    const int64_t j = takes_all ? (rows < columns ? number / rows : number % columns)
                                : tile % pairs.tile_columns() * kTileRows + place % kTileRows;
    if (takes_all ? pairs.is_wanted(i / kTileRows, j / kTileRows)
                  : i < rows && j < columns && std::isnan(pairs.read(i, j)))
      measure_entry(pairs, how, i, j);
  }
}

}  // namespace

void PortableQueue::measure_pairs(const Pairs& pairs, Formula formula, double sign, Scope scope) {
  const int crew = crew_for(pairs.a.rows.width, formula.metric);
  int run = scope == Scope::all ? 1 : 64;
  while (run > 1 && run * turns_to_measure(pairs.a.rows, formula.metric, crew) > most_turns())
    run /= 2;
  const int64_t crews = scope == Scope::all
                            ? pairs.a.rows.count * pairs.b.rows.count
                            : pairs.tile_rows() * pairs.tile_columns() * (kTileEntries / run);
  launch(KERNEL(measure_entries), threads_for(crews, crew), pairs,
         Measuring{formula, sign, crew, scope, run});
}

}  // namespace nearmost::portable
