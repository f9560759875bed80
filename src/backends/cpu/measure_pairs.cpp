// measure_pairs: entries of a distance matrix, pair by pair.
#include <algorithm>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/measure_pairs.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/pair-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

template <class Value>
void measure_tiles(const Pairs& pairs, Formula formula, double sign, Scope scope, int64_t begin,
                   int64_t end) {
  RowReader<Value> a_reader(pairs.a.rows);
  RowReader<Value> b_reader(pairs.b.rows);
  const PairMeter<Value, Value> meter(formula, pairs.a.rows.width, pairs.float64_entries);
  const bool is_slow = pair_nanoseconds(formula.metric, pairs.a.rows.width) > 2000;
  for (int64_t tile = begin; tile < end; ++tile) {
    const int64_t tile_row = tile / pairs.tile_columns();
    const int64_t tile_column = tile % pairs.tile_columns();
    if (!pairs.is_wanted(tile_row, tile_column)) continue;
    if (scope == Scope::doubted && !pairs.has_few_doubts(tile)) continue;
    const int64_t i_end = std::min((tile_row + 1) * kTileRows, pairs.a.rows.count);
    const int64_t j_end = std::min((tile_column + 1) * kTileRows, pairs.b.rows.count);
    for (int64_t i = tile_row * kTileRows; i < i_end; ++i) {
      const Value* a = nullptr;
      for (int64_t j = tile_column * kTileRows; j < j_end; ++j) {
        if (scope == Scope::doubted && !std::isnan(pairs.read(i, j))) continue;
        if (is_slow) check_stop();
        if (a == nullptr) a = a_reader.read(i);
        const Value* b = b_reader.read(j);
        const Sums sums = meter.sums(a, b);
        pairs.write(i, j, entry_of(formula.metric, sums, meter.distance(sums, a, b), sign));
      }
    }
  }
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::measure_pairs(const Pairs& pairs, Formula formula, double sign, Scope scope) {
  const auto kernel = is_bit_metric(formula.metric)
                          ? NEARMOST_FOR_VECTORS(target_.vectors, measure_tiles<uint8_t>)
                          : NEARMOST_FOR_ROWS(target_.vectors, pairs.a.rows.dtype, measure_tiles);
  const int64_t tiles = pairs.tile_rows() * pairs.tile_columns();
  const auto count = static_cast<double>(
      scope == Scope::all ? pairs.a.rows.count * pairs.b.rows.count
                          : std::accumulate(pairs.doubts, pairs.doubts + tiles, int64_t{0}));
  if (count == 0) return;
  parallel(
      tiles,
      count * pair_nanoseconds(formula.metric, pairs.a.rows.width) / static_cast<double>(tiles),
      [&](int64_t begin, int64_t end) { kernel(pairs, formula, sign, scope, begin, end); });
}

}  // namespace nearmost::cpu
#endif
