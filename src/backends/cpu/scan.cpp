// scan: the direct path's float32 tile, with its test applied in registers.
#include <algorithm>
#include <array>
#include <vector>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/scan.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/cutoff-inl.hpp"
#include "backends/cpu/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

using Registers = RegisterTile<float>;
inline constexpr int kQueries = Registers::kStripRows;
inline constexpr int64_t kPanelRows = Registers::kPanelRows;

/// A few placed rows, transposed so that one vector holds one column of several.
class Panel {
 public:
  explicit Panel(const SegmentView& segment)
      : segment_(segment),
        placed_(round_up(segment.rows.width, kColumnPadding)),
        columns_(segment.rows.width) {}

  template <class Value>
  void load(RowReader<Value>& reader, const Slot* slots) {
    const Frame& frame = segment_.frame;
    slots_ = slots;
    widest_allowance_ = 0;
    for (int64_t i = 0; i < kPanelRows; ++i) {
      const Slot& slot = slots[i];
      if (i + 2 < kPanelRows && slots[i + 2].row != kNoRow) reader.prefetch(slots[i + 2].row);
      if (slot.row == kNoRow || slot.radius == kWildRadius) {
        std::ranges::fill(placed_, 0.0F);
      } else {
        place(frame, reader.read(slot.row), segment_.weight(slot.row), true, placed_.data());
      }
      for (int64_t column = 0; column < frame.width; ++column) {
        columns_[column].values[i] = placed_[column];
      }
      allowances_[i] = slot.row == kNoRow ? kFloatInfinity : direct_allowance(frame, slot);
      if (slot.row != kNoRow) widest_allowance_ = std::max(widest_allowance_, allowances_[i]);
    }
  }

  /// `reaches` start with that of query `first`.
  template <bool IsDot>
  void test(const Batch& batch, float* reaches, int64_t first, int64_t end) const {
    const Floats floats;
    const float* queries[kQueries];
    for (int i = 0; i < kQueries; ++i)
      queries[i] = batch.placed + std::min(first + i, end - 1) * batch.padded_width;
    Registers tile;
    tile.run<IsDot ? Step::product : Step::squares>(queries, columns_.data(), 0,
                                                    segment_.rows.width);

#pragma GCC unroll 8
    for (int i = 0; i < kQueries; ++i) {
      const int64_t query = first + i;
      if (query >= end) break;
      FloatVector least = hn::Set(floats, kFloatInfinity);
#pragma GCC unroll 4
      for (FloatVector& sums : tile.sums[i]) {
        if constexpr (IsDot) sums = hn::Neg(sums);
        least = hn::Min(least, sums);
      }
      const float bound = direct_bound(segment_.frame, reaches[i], widest_allowance_);
      if (HWY_LIKELY(hn::AllFalse(floats, hn::Le(least, hn::Set(floats, bound))))) continue;
      Column kept;
#pragma GCC unroll 4
      for (int v = 0; v < Registers::kVectors; ++v) kept.store(v, tile.sums[i][v]);
      emit(batch, query, reaches[i], bound, kept);
    }
  }

 private:
  using Column = Registers::Line;

  HWY_NOINLINE void emit(const Batch& batch, int64_t query, float& reach, float widest_bound,
                         const Column& sums) const {
    const Frame& frame = segment_.frame;
    if (!batch.filter.is_active() &&
        count_at_most(sums.values.data(), kPanelRows, widest_bound) > 2 * batch.needed()) {
      reach = std::min(reach, own_reach(batch.encoded[query], batch.needed(), sums));
      widest_bound = direct_bound(frame, reach, widest_allowance_);
    }
    for_each_not_above(sums.values.data(), kPanelRows, widest_bound, [&](int64_t i) HWY_ATTR {
      const uint32_t row = slots_[i].row;
      if (row == kNoRow || sums.values[i] > direct_bound(frame, reach, allowances_[i])) return;
      if (!loses_tie(batch.encoded[query], segment_.id_of(row), batch.worst(query)))
        append(batch.chosen, query, row);
    });
  }

  /// The reach that the panel's own nearest rows give, unmeasured.
  float own_reach(const EncodedQuery& query, int64_t needed, const Column& sums) const {
    Column uppers;
    for (int64_t i = 0; i < kPanelRows; ++i)
      uppers.values[i] = direct_upper(segment_.frame, sums.values[i], query.drift, allowances_[i]);
    const float upper = cutoff_of(uppers.values.data(), kPanelRows, needed);
    return limit_over(segment_.frame, query, upper) + query.drift;
  }

  const SegmentView& segment_;
  const Slot* slots_ = nullptr;
  std::vector<float> placed_;
  std::vector<Column> columns_;
  std::array<float, kPanelRows> allowances_{};
  float widest_allowance_ = 0;
};

template <class Value>
void scan_tiles(const SegmentView& segment, const Batch& batch, const float* all_reaches,
                TileRange tiles, int64_t first_query, int64_t end_query) {
  // Other threads may be lowering those of the same queries.
  std::vector<float> reaches(all_reaches + first_query, all_reaches + end_query);
  RowReader<Value> reader(segment.rows);
  Panel panel(segment);
  for (int64_t tile = tiles.first; tile < tiles.first + tiles.count; ++tile) {
    if (is_redundant(segment.tiles[tile], batch.copies_needed())) continue;
    for (int64_t slot = tile * kTileRows; slot < (tile + 1) * kTileRows; slot += kPanelRows) {
      panel.load(reader, segment.slots + slot);
      for (int64_t query = first_query; query < end_query; query += kQueries) {
        if (segment.frame.metric == Metric::dot) {
          panel.test<true>(batch, &reaches[query - first_query], query, end_query);
        } else {
          panel.test<false>(batch, &reaches[query - first_query], query, end_query);
        }
      }
    }
  }
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::scan(const SegmentView& segment, const Batch& batch, TileRange tiles) {
  const auto kernel = NEARMOST_FOR_ROWS(target_.vectors, segment.rows.dtype, scan_tiles);
  const int64_t queries = batch.queries.count;
  std::vector<float> reaches(queries);
  for (int64_t query = 0; query < queries; ++query) {
    reaches[query] = batch.limit(segment.frame, query) + batch.encoded[query].drift;
  }

  // Loading a tile costs as much as testing it for this many queries, so the queries are split
  // only when there are too few tiles to go round.
  constexpr int64_t kLoadQueries = 48;
  const int64_t parts =
      std::min(divide_up(thread_count(), tiles.count), divide_up(queries, kLoadQueries));
  const int64_t part = divide_up(queries, parts);
  const auto terms =
      static_cast<double>((part + kLoadQueries) * kTileRows * (segment.rows.width + 4));
  parallel(parts * tiles.count, 4 * terms / target_.sieve_rate * 1e9,
           [&](int64_t begin, int64_t end) {
             while (begin < end) {
               const int64_t first = begin / tiles.count * part;
               const int64_t tile = begin % tiles.count;
               const int64_t count = std::min(end - begin, tiles.count - tile);
               kernel(segment, batch, reaches.data(), {tiles.first + tile, count}, first,
                      std::min(first + part, queries));
               begin += count;
             }
           });
}

}  // namespace nearmost::cpu
#endif
