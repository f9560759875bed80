// sketch and sketch_queries: place rows, multiply them by the basis, and encode what comes out.
#include <algorithm>
#include <array>
#include <vector>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/sketch.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/coding-inl.hpp"
#include "backends/cpu/norms-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

/// In what follows, `products.a` are placed rows, and the entries their sketches.
inline float* sketch_at(const Pairs& products, int64_t line) {
  return static_cast<float*>(products.entries) + line * products.stride;
}

/// A wild row, or none, is placed at the origin.
template <class Value>
void place_slots(const SegmentView& segment, const Slot* slots, const Pairs& products,
                 int64_t begin, int64_t end) {
  RowReader<Value> reader(segment.rows);
  for (int64_t line = begin; line < end; ++line) {
    if (line + 2 < end && slots[line + 2].row != kNoRow) reader.prefetch(slots[line + 2].row);
    const uint32_t row = slots[line].row;
    float* placed = &products.a.rows.at<float>(line, 0);
    if (row == kNoRow || slots[line].radius == kWildRadius) {
      std::fill_n(placed, segment.rows.width, 0.0F);
    } else {
      place(segment.frame, reader.read(row), segment.weight(row), true, placed);
    }
  }
}

/// Writes the columns of the rest, and returns the sketch's error.
inline float complete(const Pairs& products, int64_t line) {
  const auto* placed = products.a.rows.row<float>(line);
  float* sketch = sketch_at(products, line);
  const int64_t kept = products.b.rows.count;
  const Rest rest = rest_of(product_of(placed, placed, products.a.rows.width),
                            product_of(sketch, sketch, kept), products.stride);
  std::fill_n(sketch + kept, kRestColumns, rest.column);
  return rest.error;
}

void encode_tile(const SegmentView& segment, const Sketch& sketch, const Int8Kernel& kernel,
                 int64_t tile, const Pairs& products, int64_t first_line) {
  const Slot* slots = segment.slots + tile * kTileRows;
  PlacedRow placed(sketch.width(), kernel.code_padding);
  std::array<RowSummary, kTileRows> summaries{};
  std::array<float, kTileRows> errors{};
  for (int i = 0; i < kTileRows; ++i) {
    errors[i] = complete(products, first_line + i);
    placed.assign(sketch_at(products, first_line + i));
    summaries[i] =
        slots[i].radius == kWildRadius ? RowSummary{kWildSquaredNorm, 0} : placed.summarise();
  }
  const SegmentView sketched = sketch.in_place_of(segment);
  TileWriter writer(sketched, kernel, tile, summaries, segment.tiles[tile].copies_before);
  for (int i = 0; i < kTileRows; ++i) {
    is_wild(summaries[i]) ? placed.clear() : placed.assign(sketch_at(products, first_line + i));
    writer.add(placed, summaries[i], slots[i].row, errors[i]);
  }
}

/// The batch has the terms of the whole queries.
void encode_sketches(const Batch& batch, const Int8Kernel& kernel, const Pairs& products,
                     int64_t begin, int64_t end) {
  PlacedRow placed(products.stride, kernel.code_padding);
  for (int64_t query = begin; query < end; ++query) {
    const float error = complete(products, query);
    placed.assign(sketch_at(products, query));
    EncodedQuery& encoded = batch.encoded[query];
    code_query(placed, encoded.weight, encoded.offset, kernel, batch, query);
    encoded.radius += error;
  }
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {
namespace {

/// Room for placed rows and their sketches.
class Products {
 public:
  Products(Queue& queue, const Matrix& basis, int64_t lines)
      : basis_(basis),
        padded_width_(round_up(basis.width, kColumnPadding)),
        placed_(queue.allocate(lines * padded_width_ * int64_t{sizeof(float)}, Use::scratch)),
        sketches_(queue.allocate(lines * (basis.count + kRestColumns) * int64_t{sizeof(float)},
                                 Use::scratch)) {}

  float* placed() const { return static_cast<float*>(placed_.get()); }

  Pairs of(int64_t lines) const {
    return {{{placed(), DType::float32, lines, basis_.width, padded_width_}},
            {basis_},
            sketches_.get(),
            basis_.count + kRestColumns};
  }

 private:
  Matrix basis_;
  int64_t padded_width_;
  Buffer placed_;
  Buffer sketches_;
};

}  // namespace

void CpuQueue::sketch(const SegmentView& segment, const Sketch& sketch, TileRange tiles) {
  // More tiles at a time share out better, and fewer stay in the caches.
  const int64_t step = std::min(8 * int64_t{thread_count()}, tiles.count);
  const auto place = NEARMOST_FOR_ROWS(target_.vectors, segment.rows.dtype, place_slots);
  const auto encode = NEARMOST_FOR_VECTORS(target_.vectors, encode_tile);
  const double row_nanoseconds = 40 + 0.3 * static_cast<double>(segment.rows.width);
  const Products room(*this, sketch.basis, step * kTileRows);
  for (int64_t first = tiles.first; first < tiles.first + tiles.count; first += step) {
    const int64_t count = std::min(step, tiles.first + tiles.count - first);
    const Pairs products = room.of(count * kTileRows);
    parallel(count * kTileRows, row_nanoseconds, [&](int64_t begin, int64_t end) {
      place(segment, segment.slots + first * kTileRows, products, begin, end);
    });
    pairwise(products, {}, Scope::all);
    parallel(count, kTileRows * row_nanoseconds, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        encode(segment, sketch, target_.int8_for(sketch.width()), first + i, products,
               i * kTileRows);
      }
    });
  }
}

void CpuQueue::sketch_queries(const Frame& frame, const Sketch& sketch, const Batch& batch) {
  const Products room(*this, sketch.basis, batch.queries.count);
  Batch whole = batch;
  whole.codes = nullptr;
  whole.placed = room.placed();
  encode_queries(frame, whole);

  const Pairs products = room.of(batch.queries.count);
  pairwise(products, {}, Scope::all);
  const auto encode = NEARMOST_FOR_VECTORS(target_.vectors, encode_sketches);
  parallel(batch.queries.count, 40 + 0.3 * static_cast<double>(frame.width),
           [&](int64_t begin, int64_t end) {
             encode(batch, target_.int8_for(sketch.width()), products, begin, end);
           });
}

}  // namespace nearmost::cpu
#endif
