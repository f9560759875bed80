// pairwise: blocks of a distance matrix. Each side is placed once, and one tile serves every
// metric.
#include <algorithm>

#include "backends/portable/tile.hpp"

namespace nearmost::portable {
namespace {

constexpr int kQuadsPerThread = 8;

template <class T>
void place_line(const Placing& placing, const Lines& lines, int64_t line, int64_t first_quad) {
  const Slot slot = placing.slots != nullptr ? placing.slots[line] : Slot{};
  const bool is_blank = slot.row == kNoRow || slot.radius == kWildRadius;
  const int64_t row = placing.slots != nullptr && !is_blank ? slot.row : (is_blank ? 0 : line);
  const T* values = placing.rows.row<T>(row);
  const int64_t width = placing.rows.width;
  const double weight =
      placing.weights != nullptr ? placing.weights[row * placing.weight_stride] : 1;
  const auto write = [&](auto element, int64_t quad) {
    using Value = decltype(element);
    const Quad<T> given = load_quad(values, quad * kQuad, width, has_whole_quads(values, width));
    Quad<Value> held;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      const auto value = static_cast<Value>(value_of(given.values[i]));
      const bool is_doubted = placing.doubts_tiny && value != 0 && std::fabs(value) < 0x1p-60F;
      held.values[i] = is_doubted ? static_cast<Value>(kNotANumber) : value;
    }
    if (!placing.is_plain)
      held = place<Value>(given, weight, placing.centre, quad * kQuad, placing.unit);
    lines.at<Value>(quad, line) = is_blank ? Quad<Value>{} : held;
  };
  for (int64_t quad = first_quad; quad < smaller(first_quad + kQuadsPerThread, placing.quads());
       ++quad)
    placing.held_as == DType::float64 ? write(double{}, quad) : write(float{}, quad);
}

void pack_bits(const Placing& placing, const Lines& lines, int64_t line, int64_t first_quad) {
  const auto* row = placing.rows.row<uint8_t>(line);
  const int64_t width = placing.rows.width;
  for (int64_t quad = first_quad; quad < smaller(first_quad + kQuadsPerThread, placing.quads());
       ++quad) {
    Quad<Quad<uint8_t>> bytes;
#pragma unroll
    for (int i = 0; i < kQuad; ++i)
      bytes.values[i] =
          load_quad(row, (quad * kQuad + i) * kQuad, width, has_whole_quads(row, width));
    lines.at<Quad<uint8_t>>(quad, line) = bytes;
  }
}

NEARMOST_KERNEL void place_lines(const Placing& placing, const Lines& lines) {
  known(placing.is_plain);
  const int64_t line = thread_number() % lines.count;
  const int64_t first_quad = thread_number() / lines.count * kQuadsPerThread;
  if (known(placing.held_as) == DType::uint32) return pack_bits(placing, lines, line, first_quad);
  with_stored_type(known(placing.rows.dtype), [&](auto element) {
    place_line<decltype(element)>(placing, lines, line, first_quad);
  });
}

// Sums are added in chains of so many quads, and those in chains of kChains. That keeps to
// `product_error` up to kWidestCancelling, and to a float32 sum's bound up to kWidestFloat32.
constexpr int kChainQuads = 8;
constexpr int kFloat64ChainQuads = 128;
constexpr int kChains = 8;
constexpr int64_t kWidestCancelling = 8192;
constexpr int64_t kWidestFloat32 = 28672;

/// What the host settles for a launch.
struct Tiling {
  DType sums;
  int rows;  ///< of a thread's patch
  int columns;
  bool is_long;  ///< so that there are chains of chains
};

/// A part of the block, whose lines start at row `top` and column `left` of it.
struct Section {
  Lines a;
  Lines b;
  int64_t top;
  int64_t left;
  int quads;
};

template <class Value>
Patch<Value> sum_patch(const Method& method, const Tiling& tiling, const Section& section,
                       int64_t top, int64_t left) {
  const auto add = [&](Patch<Value>& patch, int first, int count) {
    add_quads(patch, method.step, static_cast<Value>(method.p), section.a, top, section.b, left,
              first, smaller(first + count, section.quads));
  };
  Patch<Value> total{tiling.rows, tiling.columns};
  if (method.step == Step::largest || method.step == Step::unequal || method.step == Step::bits) {
    add(total, 0, section.quads);
    return total;
  }
  const int chain = sizeof(Value) == 8 ? kFloat64ChainQuads : kChainQuads;
  for (int start = 0; start < section.quads; start += kChains * chain) {
    Patch<Value> chains{tiling.rows, tiling.columns};
    for (int first = start; first < smaller(start + kChains * chain, section.quads);
         first += chain) {
      Patch<Value> part{tiling.rows, tiling.columns};
      add(part, first, chain);
      chains.for_each([&](int i, int j, Value& sum) { sum += settled(part.sums[i][j]); });
    }
    total.for_each([&](int i, int j, Value& sum) { sum += settled(chains.sums[i][j]); });
    if (!tiling.is_long) break;  // which spares the registers of the totals
  }
  return total;
}

/// Writes this thread's entries, and returns how many are doubts.
template <class Real, class Value, class End>
uint32_t end_patch(const Pairs& pairs, const Patch<Value>& patch, Rectangle tile, End end) {
  Real b_totals[8] = {};
#pragma unroll
  for (int j = 0; j < patch.columns; ++j) {
    const auto across = smaller<int64_t>(thread_across() + j * kSideThreads, tile.columns - 1);
    b_totals[j] = static_cast<Real>(pairs.b.terms_of(tile.column + across).total);
  }
  uint32_t doubts = 0;
  for (int i = 0; i < patch.rows && thread_down() + i * kSideThreads < tile.rows; ++i) {
    const int64_t row = tile.row + thread_down() + i * kSideThreads;
    const auto a_total = static_cast<Real>(pairs.a.terms_of(row).total);
#pragma unroll
    for (int j = 0; j < patch.columns; ++j) {
      const int across = thread_across() + j * kSideThreads;
      const Real entry = end(static_cast<Real>(patch.sums[i][j]), a_total + b_totals[j]);
      if (across >= tile.columns) continue;
      pairs.write(row, tile.column + across, entry);
      doubts += std::isnan(entry) ? 1 : 0;
    }
  }
  return doubts;
}

NEARMOST_KERNEL void sum_tiles(const Pairs& pairs, const Method& method, const Tiling& tiling,
                               const Section& section, Scope scope) {
  known(tiling);
  known(method.step);
  known(method.ending.kind);
  known(pairs.float64_entries);
  const int64_t groups_across = divide_up(section.b.count, tiling.columns * kSideThreads);
  const int64_t top = group_number() / groups_across * tiling.rows * kSideThreads;
  const int64_t left = group_number() % groups_across * tiling.columns * kSideThreads;
  const Rectangle tile{section.top + top, section.left + left, section.a.count - top,
                       section.b.count - left};
  const int64_t tile_row = tile.row / kTileRows;
  const int64_t tile_column = tile.column / kTileRows;
  if (!pairs.is_wanted(tile_row, tile_column) ||
      (scope == Scope::doubted && pairs.doubts_in(tile_row, tile_column) <= pairs.most_doubts))
    return;
  const auto sum_in = [&](auto element) {
    using Value = decltype(element);
    using Real = RealFor<Value>;
    const Patch<Value> patch = sum_patch<Value>(method, tiling, section, top, left);
    const uint32_t doubts = method.ending.with_kind([&](auto form) {
      return end_patch<Real>(pairs, patch, tile, Ender<form.value, Real>(method.ending));
    });
    if (doubts != 0 && method.ending.has_doubts && pairs.doubts != nullptr)
      add_to(pairs.doubts_in(tile_row, tile_column), doubts);
  };
  if (tiling.sums == DType::float32) sum_in(float{});
  if (tiling.sums == DType::float64) sum_in(double{});
  if (tiling.sums == DType::uint32) sum_in(uint32_t{});
}

/// The costlier a step, the smaller the patch, which keeps its program short.
Tiling tiling_for(const Method& method, int64_t width, bool has_float64) {
  const bool cancels = method.step == Step::product && method.ending.of_totals != 0;
  const bool is_power = method.step == Step::power;
  if (method.step == Step::bits) return {DType::uint32, 4, 8, false};
  if (!method.float64_sums && width <= (cancels ? kWidestCancelling : kWidestFloat32))
    return {DType::float32, is_power ? 2 : 4, is_power ? 2 : 8,
            width > kChains * kChainQuads * kQuad};
  const int side = is_power || !has_float64 ? 1 : 4;
  return {DType::float64, side, side, width > kChains * kFloat64ChainQuads * kQuad};
}

}  // namespace

int64_t PortableQueue::lines_in_scratch(const Placing& placing) const {
  const int64_t line_bytes =
      std::max<int64_t>(placing.quads(), 1) * kQuad * size_of(placing.held_as);
  return std::max<int64_t>(gpu_.pool().scratch_bytes(kSideBytes) / line_bytes / kTileRows, 1) *
         kTileRows;
}

Buffer PortableQueue::place(const Placing& placing, int64_t count, Lines& lines) {
  Buffer memory = allocate((placing.quads() * count + kTileRows) * kQuad * size_of(placing.held_as),
                           Use::scratch);
  lines = {memory.get(), count};
  launch(KERNEL(place_lines), threads_for(count * divide_up(placing.quads(), kQuadsPerThread)),
         placing, lines);
  return memory;
}

void PortableQueue::pairwise(const Pairs& pairs, const Method& method, Scope scope) {
  const Tiling tiling = tiling_for(method, pairs.a.rows.width, floats_.has_float64);
  const auto placing_of = [&](const Side& side) {
    return Placing{side.rows,
                   tiling.sums,
                   method.is_plain(),
                   method.is_weighted ? &side.terms->weight : nullptr,
                   sizeof(RowTerms) / sizeof(double),
                   method.centre,
                   method.unit,
                   nullptr,
                   tiling.sums == DType::float32 && method.ending.doubt_size > 0};
  };
  const int64_t most = lines_in_scratch(placing_of(pairs.a));
  const auto place_from = [&](const Side& side, int64_t first, Lines& lines) {
    const int64_t count = std::min(most, side.rows.count - first);
    return place(placing_of(side.slice(first, count)), count, lines);
  };
  Section section{.a = {},
                  .b = {},
                  .top = 0,
                  .left = 0,
                  .quads = static_cast<int>(placing_of(pairs.a).quads())};
  for (; section.top < pairs.a.rows.count; section.top += most) {
    const Buffer a = place_from(pairs.a, section.top, section.a);
    for (section.left = 0; section.left < pairs.b.rows.count; section.left += most) {
      const Buffer b = place_from(pairs.b, section.left, section.b);
      const int64_t groups = divide_up(section.a.count, tiling.rows * kSideThreads) *
                             divide_up(section.b.count, tiling.columns * kSideThreads);
      const Metric costed = method.step == Step::power ? Metric::minkowski : Metric::euclidean;
      const int64_t wide_pairs =
          tiling.sums == DType::float64 && (scope == Scope::all || method.step == Step::power)
              ? section.a.count * section.b.count
              : 0;
      launch(KERNEL(sum_tiles),
             Grid{groups, kTileThreads}.over(wide_pairs, pairs.a.rows.width, costed), pairs, method,
             tiling, section, scope);
    }
  }
}

}  // namespace nearmost::portable
