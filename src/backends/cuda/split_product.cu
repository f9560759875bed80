// pairwise for float32 products: cuts the columns into spans and parts, for the tensor cores.
#include "backends/cuda/split_product.cuh"

#include <algorithm>

#include "backends/cuda/ending.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = kTileRows;

/// A block takes one row of a tile.
__global__ void __launch_bounds__(kThreads)
    end_parts(const __grid_constant__ SplitProduct product) {
  const Pairs& pairs = product.pairs;
  const int64_t tile_row = blockIdx.x / pairs.tile_columns();
  const int64_t tile_column = blockIdx.x % pairs.tile_columns();
  const int64_t i = tile_row * kTileRows + blockIdx.y;
  const int64_t j = tile_column * kTileRows + threadIdx.x;
  if (i >= pairs.a.rows.count || j >= pairs.b.rows.count || !pairs.is_wanted(tile_row, tile_column))
    return;
  double sum = 0;
#pragma unroll 8
  for (int part = 0; part < product.parts; ++part)
    sum += product.sums_of(tile_row, tile_column, part)[blockIdx.y * kTileRows + threadIdx.x];
  end_entry(pairs, product.ending, i, j, static_cast<float>(sum));
}

Splitting splitting_for(const Pairs& pairs, const Method& method) {
  if (method.half_products) return Splitting::rough;
  const auto is_half = [](DType dtype) { return dtype == DType::float16 || size_of(dtype) == 1; };
  return method.is_plain() && is_half(pairs.a.rows.dtype) && is_half(pairs.b.rows.dtype)
             ? Splitting::exact
             : Splitting::both;
}

int64_t lines_of(const Pairs& pairs) {
  return (pairs.tile_rows() + pairs.tile_columns()) * kTileRows;
}

int64_t split_bytes(const Pairs& pairs, int64_t span) {
  return kSideValueBytes * lines_of(pairs) * span;
}

/// The columns that are split at a time. A limit changes a sum's order only where it must.
int64_t span_for(const Pairs& pairs, const MemoryPool& pool) {
  const int64_t width = pairs.a.rows.width;
  const auto even_span = [&](int64_t bytes, int64_t lines) {
    const int64_t longest =
        round_up(std::max<int64_t>(bytes / (kSideValueBytes * lines), 1), kColumnPadding);
    return round_up(divide_up(width, divide_up(width, longest)), kColumnPadding);
  };
  const auto usual_lines = [](int64_t all) {
    return round_up(std::min(all, kShortestSide), kTileRows);
  };
  const int64_t lines = lines_of(pairs);
  // Blocks are rounded up to whole tiles; the spare eighth keeps that from costing a second span.
  const int64_t span =
      even_span(2 * kSideBytes * 9 / 8,
                std::max(lines, usual_lines(pairs.all_rows) + usual_lines(pairs.all_columns)));
  return pool.takes_most_of_limit(split_bytes(pairs, span))
             ? even_span(pool.scratch_bytes(INT64_MAX), lines)
             : span;
}

}  // namespace

void CudaQueue::split_product(const Pairs& pairs, const Method& method) {
  constexpr int64_t kShortestPart = 16 * kColumnPadding;  // a shorter one would not repay its sums
  const int64_t width = pairs.a.rows.width;
  const unsigned tiles = blocks_for(pairs.tile_rows() * pairs.tile_columns(), 1);
  const int64_t span = span_for(pairs, *gpu_.pool);

  const Splitting splitting = splitting_for(pairs, method);
  SplitProduct product{pairs, method.ending, splitting,
                       method.is_plain() && splitting != Splitting::rough};
  const int64_t part_bytes = int64_t{tiles} * SplitProduct::kTileSums * sizeof(double);
  const int64_t last_span = width - (divide_up(width, span) - 1) * span;
  int64_t count = std::min(gpu_.multiprocessors / pairs.all_tiles(), last_span / kShortestPart);
  if (count > 1 && gpu_.pool->takes_most_of_limit(count * part_bytes + split_bytes(pairs, span)))
    count = std::min(count, gpu_.pool->scratch_bytes(INT64_MAX) / part_bytes);
  product.parts = static_cast<int>(std::max<int64_t>(count, 1));
  const Buffer parts = product.parts > 1 || span < width
                           ? allocate(part_bytes * product.parts, Use::scratch)
                           : nullptr;
  product.part_sums = static_cast<double*>(parts.get());

  for (int64_t first = 0; first < width; first += span) {
    Method shifted = method;
    if (method.centre != nullptr) shifted.centre += first;
    const auto split_span = [&](const Side& side, SplitRows& rows) {
      return split({side.rows.slice_columns(first, std::min(span, width - first)), side.terms},
                   shifted, splitting, rows);
    };
    const Buffer owners[] = {split_span(pairs.a, product.a), split_span(pairs.b, product.b)};
    product.is_first_span = first == 0;
#ifdef NEARMOST_WGMMA
    gpu_.use_wgmma ? multiply_split_wgmma(product) : multiply_split_mma(product);
#else
    multiply_split_mma(product);
#endif
  }
  if (parts) launch("pairwise", end_parts, {{tiles, kTileRows}, kThreads}, product);
}

}  // namespace nearmost::cuda
