// pairwise: blocks of a distance matrix, from one register tile for every metric.
#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "backends/cpu/memory.hpp"
#include "backends/cpu/queue.hpp"
#include "backends/cpu/spans.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/pairwise.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

/// A task packs this many columns of its rows of `b` at a time. They
/// stay in the second-level cache while strips of `a` pass.
inline constexpr int64_t kSlabColumns = 256;

/// Copies `count` values that are `step` apart.
template <class T, class Value>
void load_values(const T* HWY_RESTRICT from, int64_t step, int64_t count, Value* HWY_RESTRICT to) {
  if (step == 1) {
    for (int64_t i = 0; i < count; ++i) to[i] = static_cast<Value>(value_of(from[i]));
  } else {
    for (int64_t i = 0; i < count; ++i) to[i] = static_cast<Value>(value_of(from[i * step]));
  }
}

/// Gives parts of one side's rows as the method wants them. For bits, a column is a 32-bit word.
template <class Value>
class SideLoader {
 public:
  SideLoader(const Side& side, const Method& method)
      : side_(side), method_(method), is_plain_(method.is_plain()) {}

  /// May return `room`, filled, or point into the matrix.
  const Value* row_part(int64_t row, int64_t first, int64_t count, Value* room) const {
    const Matrix& rows = side_.rows;
    if constexpr (std::is_integral_v<Value>) {
      room[count - 1] = 0;
      std::memcpy(room, rows.row<uint8_t>(row) + first * 4,
                  std::min(count * 4, rows.width - first * 4));
    } else if (is_plain_) {
      if (rows.dtype == dtype_of<Value>() && rows.has_plain_rows())
        return rows.row<Value>(row) + first;
      load(row, first, rows.column_stride, count, room);
    } else {
      double wide[kSlabColumns];
      load(row, first, rows.column_stride, count, wide);
      const double weight = method_.weight_of(side_, row);
      const double* centre = method_.centre;
      for (int64_t i = 0; i < count; ++i) {
        room[i] = static_cast<Value>(
            (wide[i] * weight - (centre != nullptr ? centre[first + i] : 0)) * method_.unit);
      }
    }
    return room;
  }

  void prefetch(int64_t row, int64_t first, int64_t count) const {
    const Matrix& rows = side_.rows;
    if (row >= rows.count || rows.dtype != dtype_of<Value>() || !rows.has_plain_rows()) return;
    for (int64_t i = 0; i < count; i += 64 / sizeof(Value))
      __builtin_prefetch(rows.row<Value>(row) + first + i, 0, 2);
  }

  /// Transposes `rows` rows into panels of `count` lines each. Spare places get zeros.
  void pack(int64_t first_row, int64_t rows, int64_t first, int64_t count,
            RegisterTile<Value>::Line* panels) const {
    constexpr int64_t kPanelRows = RegisterTile<Value>::kPanelRows;
    if (rows % kPanelRows != 0)
      std::memset(panels + rows / kPanelRows * count, 0, count * sizeof *panels);
    if constexpr (std::is_floating_point_v<Value>) {
      if (is_plain_ && side_.rows.stride == 1) {  // already transposed
        constexpr int64_t kAhead = 4;             // columns, each of which is in another page
        const int64_t size = size_of(side_.rows.dtype);
        for (int64_t column = 0; column < count; ++column) {
          const char* later =
              static_cast<const char*>(side_.rows.data) +
              (first_row + (first + column + kAhead) * side_.rows.column_stride) * size;
          for (int64_t byte = 0; column + kAhead < count && byte < rows * size; byte += 64)
            __builtin_prefetch(later + byte);
          int64_t row = 0;
          // A copy of known length is a few moves, where any other is a call.
          for (; side_.rows.dtype == dtype_of<Value>() && row + kPanelRows <= rows;
               row += kPanelRows) {
            std::memcpy(&panels[row / kPanelRows * count + column],
                        &side_.rows.at<Value>(first_row + row, first + column), sizeof *panels);
          }
          for (; row < rows; row += kPanelRows) {
            load(first_row + row, first + column, 1, std::min(kPanelRows, rows - row),
                 panels[row / kPanelRows * count + column].values.data());
          }
        }
        return;
      }
    }
    Value room[kSlabColumns];
    for (int64_t row = 0; row < rows; ++row) {
      const Value* values = row_part(first_row + row, first, count, room);
      auto* panel = panels + row / kPanelRows * count;
      for (int64_t column = 0; column < count; ++column)
        panel[column].values[row % kPanelRows] = values[column];
    }
  }

 private:
  template <class To>
  void load(int64_t row, int64_t column, int64_t step, int64_t count, To* to) const {
    const Matrix& rows = side_.rows;
    with_stored_type(rows.dtype, [&](auto element) {
      load_values(rows.row<decltype(element)>(row) + column * rows.column_stride, step, count, to);
    });
  }

  const Side& side_;
  const Method& method_;
  bool is_plain_;
};

/// Ends `count` sums, and returns how many are doubts.
template <Ending::Kind Form, class Value, class Real, class Entry>
HWY_INLINE uint32_t end_sums(const Ender<Form, Real> ender, const Value* sums, Real a_total,
                             const Real* b_totals, int64_t count, Entry* HWY_RESTRICT entries) {
  uint32_t doubts = 0;
  for (int64_t j = 0; j < count; ++j) {
    const Real entry = ender(static_cast<Real>(sums[j]), a_total + b_totals[j]);
    entries[j] = static_cast<Entry>(entry);
    doubts += std::isnan(entry) ? 1 : 0;
  }
  return doubts;
}

/// Writes `earlier`, unless that is null, plus the sums over a slab's columns.
template <Step Kind, class Value, class Line = RegisterTile<Value>::Line>
HWY_NOINLINE void sum_slab(const Value* const (&strip)[RegisterTile<Value>::kStripRows],
                           const Line* panel, int64_t columns, int64_t chain, Value p,
                           const Line* earlier, Line* out, int64_t out_stride) {
  using Registers = RegisterTile<Value>;
  constexpr int kSums = Registers::kStripRows * Registers::kVectors;
  for (int64_t line = 0; earlier != nullptr && line < int64_t{sizeof(Line)} * Registers::kStripRows;
       line += 64) {
    __builtin_prefetch(reinterpret_cast<const char*>(earlier) + line, 1, 2);
  }
  Line so_far[Registers::kStripRows];
  for (int64_t begin = 0; begin < columns; begin += chain) {
    const bool is_last = begin + chain >= columns;
    Registers tile;
    tile.template run<Kind>(strip, panel, begin, is_last ? columns : begin + chain, p);
    if (begin > 0) tile.template join<Kind>(so_far);
    if (is_last && earlier != nullptr) tile.template join<Kind>(earlier);
    Line* to = is_last ? out : so_far;
    const int64_t stride = is_last ? out_stride : 1;
#pragma GCC unroll 32
    for (int at = 0; at < kSums; ++at)
      to[at / Registers::kVectors * stride].store(
          at % Registers::kVectors, tile.sums[at / Registers::kVectors][at % Registers::kVectors]);
  }
}

/// One thread's share of a block. Sums are added at three levels, so that no chain is long: in
/// registers, over a slab, and over the slabs.
template <class Value>
class Task {
  using Registers = RegisterTile<Value>;
  using Line = Registers::Line;
  using Real = RealFor<Value>;
  static constexpr int kStripRows = Registers::kStripRows;
  static constexpr int64_t kPanelRows = Registers::kPanelRows;

 public:
  using SumSlab = decltype(&sum_slab<Step::largest, Value>);

  Task(const Pairs& pairs, const Method& method, const Rectangle& area, int64_t chain, SumSlab sum)
      : pairs_(pairs),
        method_(method),
        area_(area),
        chain_(chain),
        sum_(sum),
        a_(pairs.a, method),
        b_(pairs.b, method),
        width_(std::is_integral_v<Value> ? divide_up(pairs.a.rows.width, 4) : pairs.a.rows.width),
        panels_(divide_up(area.columns, kPanelRows)),
        packed_(std::make_unique_for_overwrite<Line[]>(panels_ * std::min(width_, kSlabColumns))),
        earlier_(std::make_unique_for_overwrite<Line[]>(
            width_ > kSlabColumns ? round_up(area.rows, kStripRows) * panels_ : 0)),
        sums_(std::make_unique_for_overwrite<Line[]>(kStripRows * panels_)),
        b_totals_(area.columns) {
    for (int64_t j = 0; j < area.columns; ++j)
      b_totals_[j] = static_cast<Real>(pairs.b.terms_of(area.column + j).total);
  }

  void run() {
    if constexpr (std::is_floating_point_v<Value>) {
      const Matrix& b = pairs_.b.rows;
      if (pairs_.all_rows == 1 && method_.step == Step::product && method_.is_plain() &&
          b.stride == 1 && b.dtype == dtype_of<Value>() && width_ <= kWidestFloat32)
        return add_columns();
    }
    for (int64_t first = 0; first < width_; first += kSlabColumns) {
      const int64_t columns = std::min(kSlabColumns, width_ - first);
      b_.pack(area_.column, area_.columns, first, columns, packed_.get());
      for (int64_t row = 0; row < area_.rows; row += kStripRows) {
        run_strip(row, first, columns);
        if (width_ > kSlabColumns) check_stop();
      }
    }
  }

 private:
  /// One row against a transposed matrix, which is then read in place.
  void add_columns() {
    constexpr int64_t kAhead = 4;  // columns, each of which is in another page
    const Matrix& b = pairs_.b.rows;
    const int64_t count = area_.columns;
    auto* HWY_RESTRICT totals = reinterpret_cast<Value*>(&sums_[0]);
    auto* HWY_RESTRICT sums = reinterpret_cast<Value*>(&sums_[panels_]);
    std::fill_n(totals, count, 0);
    Value room[kSlabColumns];
    for (int64_t first = 0; first < width_; first += chain_) {
      const int64_t columns = std::min(chain_, width_ - first);
      const Value* factors = a_.row_part(area_.row, first, columns, room);
      std::fill_n(sums, count, 0);
      for (int64_t i = 0; i < columns; ++i) {
        const Value* HWY_RESTRICT values =
            b.row<Value>(area_.column) + (first + i) * b.column_stride;
        for (int64_t j = 0; first + i + kAhead < width_ && j < count; j += 64 / sizeof(Value))
          __builtin_prefetch(values + kAhead * b.column_stride + j);
        for (int64_t j = 0; j < count; ++j) sums[j] += factors[i] * values[j];
      }
      for (int64_t j = 0; j < count; ++j) totals[j] += sums[j];
    }
    end_strip(0, 1, 0);
  }

  void run_strip(int64_t row, int64_t first, int64_t columns) {
    const int64_t rows = std::min<int64_t>(kStripRows, area_.rows - row);
    alignas(64) Value room[kStripRows][kSlabColumns];
    const Value* strip[kStripRows] = {};
    for (int i = 0; i < kStripRows; ++i)
      strip[i] = i < rows ? a_.row_part(area_.row + row + i, first, columns, room[i]) : strip[0];

    const bool is_last = first + columns == width_;
    int64_t first_wanted = 0;
    for (int64_t panel = 0; panel < panels_; ++panel) {
      if (!pairs_.is_wanted((area_.row + row) / kTileRows,
                            (area_.column + panel * kPanelRows) / kTileRows)) {
        first_wanted = (panel + 1) * kPanelRows;
        continue;
      }
      Line* earlier =
          earlier_.get() + (width_ > kSlabColumns ? row * panels_ + panel * kStripRows : 0);
      a_.prefetch(area_.row + row + kStripRows + panel, first, panel < kStripRows ? columns : 0);
      sum_(strip, packed_.get() + panel * columns, columns, chain_, static_cast<Value>(method_.p),
           first > 0 ? earlier : nullptr, is_last ? &sums_[panel] : earlier, is_last ? panels_ : 1);
    }
    if (is_last && first_wanted < area_.columns) end_strip(row, rows, first_wanted);
  }

  void end_strip(int64_t row, int64_t rows, int64_t first_wanted) {
    method_.ending.with_kind([&](auto form) HWY_ATTR {
      const Ender<form.value, Real> ender(method_.ending);
      for (int64_t i = 0; i < rows; ++i) {
        const auto* sums = reinterpret_cast<const Value*>(&sums_[i * panels_]);
        pairs_.float64_entries ? end<double>(ender, area_.row + row + i, first_wanted, sums)
                               : end<float>(ender, area_.row + row + i, first_wanted, sums);
      }
    });
  }

  /// Writes row i's entries from the area's column `first` on, and counts each tile's doubts.
  template <class Entry>
  HWY_INLINE void end(const auto& ender, int64_t i, int64_t first, const Value* sums) const {
    Entry* entries = static_cast<Entry*>(pairs_.entries) + i * pairs_.stride + area_.column;
    const auto total = static_cast<Real>(pairs_.a.terms_of(i).total);
    const uint32_t doubts = end_sums(ender, sums + first, total, b_totals_.data() + first,
                                     area_.columns - first, entries + first);
    if (doubts == 0 || !method_.ending.has_doubts || pairs_.doubts == nullptr) return;
    for (int64_t j = first; j < area_.columns; j += kTileRows) {
      pairs_.doubts_in(i / kTileRows, (area_.column + j) / kTileRows) += static_cast<uint32_t>(
          std::count_if(entries + j, entries + std::min(j + kTileRows, area_.columns),
                        [](Entry entry) { return std::isnan(entry); }));
    }
  }

  const Pairs& pairs_;
  const Method& method_;
  Rectangle area_;
  int64_t chain_;
  SumSlab sum_;
  SideLoader<Value> a_;
  SideLoader<Value> b_;
  int64_t width_;
  int64_t panels_;
  std::unique_ptr<Line[]> packed_;
  std::unique_ptr<Line[]> earlier_;
  std::unique_ptr<Line[]> sums_;  ///< of a strip, by its row
  std::vector<Real> b_totals_;
};

void run_task(const Pairs& pairs, const Method& method, const Rectangle& area, int64_t chain) {
  // Past this width, the chain over the slabs would be too long for float32.
  constexpr int64_t kWidestInSlabs = 32 * kSlabColumns;
  with_step(method.step, method.float64_sums || pairs.a.rows.width > kWidestInSlabs,
            [&](auto kind, auto value) {
              using Value = decltype(value);
              Task<Value>(pairs, method, area, chain, &sum_slab<kind.value, Value>).run();
            });
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::pairwise(const Pairs& pairs, const Method& method, Scope scope) {
  const auto kernel = NEARMOST_FOR_VECTORS(target_.vectors, run_task);
  if (const Spans spans(pairs, method); scope == Scope::all && spans.pay()) {
    constexpr int64_t kUsualBytes = int64_t{16} << 20;
    const int64_t entries = spans.entries();
    const int64_t span_bytes = entries * int64_t{sizeof(double)};
    const int64_t batch =
        std::clamp<int64_t>(host_pool().scratch_bytes(kUsualBytes) / span_bytes, 1, spans.count());
    const Buffer room = allocate((batch + 1) * span_bytes, Use::scratch);
    auto* totals = static_cast<double*>(room.get());
    double* sums = std::fill_n(totals, entries, 0.0);
    for (int64_t first = 0; first < spans.count(); first += batch) {
      const int64_t count = std::min(batch, spans.count() - first);
      parallel(count, 4e9 * spans.terms() / target_.sieve_rate, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) spans.sum(first + i, kernel, sums + i * entries);
      });
      spans.join(sums, count, totals);
    }
    return spans.end(totals);
  }
  // Taller tasks pack `b` less often. They are kept short enough to share out and to stop between.
  constexpr int64_t kMostTaskTiles = 12;
  constexpr int64_t kMostTaskTerms = int64_t{1} << 32;
  const int64_t width = pairs.a.rows.width;
  const int64_t slowdown = method.step == Step::power ? 32 : (method.float64_sums ? 2 : 1);
  const int64_t column_tiles = scope == Scope::doubted ? 1 : (method.float64_sums ? 2 : 4);
  const int64_t across = divide_up(pairs.tile_columns(), column_tiles);
  const int64_t tile_terms =
      (width + 16) * slowdown * kTileRows * std::min(column_tiles * kTileRows, pairs.b.rows.count);
  const int64_t tallest = scope == Scope::doubted
                              ? 1
                              : std::clamp<int64_t>(kMostTaskTerms / tile_terms, 1, kMostTaskTiles);
  const int64_t least_down = std::max(divide_up(pairs.tile_rows(), tallest),
                                      divide_up(4 * int64_t{thread_count()}, across));
  const int64_t row_tiles = divide_up(pairs.tile_rows(), least_down);
  const int64_t task_rows = std::min(row_tiles * kTileRows, pairs.a.rows.count);

  const double task_nanoseconds =
      4e9 * static_cast<double>(tile_terms * (task_rows + 32)) / kTileRows / target_.sieve_rate;
  parallel(divide_up(pairs.tile_rows(), row_tiles) * across, task_nanoseconds,
           [&](int64_t begin, int64_t end) {
             for (int64_t task = begin; task < end; ++task) {
               const int64_t tile_row = task / across * row_tiles;
               const int64_t tile_column = task % across * column_tiles;
               if (!pairs.is_wanted(tile_row, tile_column + column_tiles - 1)) continue;
               if (scope == Scope::doubted &&
                   pairs.doubts_in(tile_row, tile_column) <= pairs.most_doubts)
                 continue;
               const int64_t row = tile_row * kTileRows;
               const int64_t column = tile_column * kTileRows;
               kernel(pairs, method,
                      {row, column, std::min(task_rows, pairs.a.rows.count - row),
                       std::min(column_tiles * kTileRows, pairs.b.rows.count - column)},
                      chain_for(method));
             }
           });
}

}  // namespace nearmost::cpu
#endif
