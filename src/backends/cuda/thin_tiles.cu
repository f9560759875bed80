// pairwise with few rows on one side. A thread takes a row of the other, which is read just once.
#include <algorithm>

#include "backends/cuda/ending.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = kTileRows;
/// Blocks along y take this many of the few rows each.
constexpr int kHeldRows = 16;

using Held = Quad<float>[kHeldRows][kChainColumns / kQuad];

__device__ Quad<float> placed(const Quad<float>& quad, const Side& side, const Method& method,
                              int64_t row, int64_t column) {
  if (method.is_plain()) return quad;
  return place<float>(quad, method.weight_of(side, row), nullptr, column, method.unit);
}

__device__ void hold(const Side& side, const Method& method, int64_t first_row, int count,
                     int64_t start, Held& held) {
  const int quad = threadIdx.x % (kChainColumns / kQuad);
  const int64_t column = start + quad * kQuad;
  for (int i = threadIdx.x / (kChainColumns / kQuad); i < count;
       i += kThreads / (kChainColumns / kQuad)) {
    Quad<float> loaded[1];
    load_strided_quads(
        side.rows, [&](int) { return first_row + i; }, [&](int) { return column; }, loaded);
    held[i][quad] = placed(loaded[0], side, method, first_row + i, column);
  }
}

template <Step Kind>
__global__ void __launch_bounds__(kThreads, 5)
    sum_thin_tiles(const __grid_constant__ Pairs pairs, const __grid_constant__ Method method,
                   bool is_a_few) {
  __shared__ Held held;
  const Side& few = is_a_few ? pairs.a : pairs.b;
  const Side& many = is_a_few ? pairs.b : pairs.a;
  const int64_t first_held = blockIdx.y * kHeldRows;
  const auto count = static_cast<int>(min(few.rows.count - first_held, int64_t{kHeldRows}));
  const int64_t own = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  const int64_t row = min(own, many.rows.count - 1);
  const auto p = static_cast<float>(method.p);

  float totals[kHeldRows] = {};
  for (int64_t start = 0; start < many.rows.width; start += kChainColumns) {
    __syncthreads();
    hold(few, method, first_held, count, start, held);
    __syncthreads();
    float sums[kHeldRows] = {};
#pragma unroll 1
    for (int first = 0; first < kChainColumns / kQuad && start + first * kQuad < many.rows.width;
         first += kLineQuads) {
      const auto column_of = [&](int i) { return start + (first + i) * kQuad; };
      Quad<float> line[kLineQuads];
      load_strided_quads(many.rows, [&](int) { return row; }, column_of, line);
#pragma unroll
      for (int i = 0; i < kLineQuads; ++i)
        line[i] = placed(line[i], many, method, row, column_of(i));
#pragma unroll
      for (int other = 0; other < kHeldRows; ++other) {
        if (other >= count) break;
#pragma unroll
        for (int i = 0; i < kLineQuads; ++i) {
          const Quad<float> quad = held[other][first + i];
#pragma unroll
          for (int c = 0; c < kQuad; ++c)
            sums[other] = step<Kind>(sums[other], quad.values[c], line[i].values[c], p);
        }
      }
    }
#pragma unroll
    for (int other = 0; other < kHeldRows; ++other) {
      totals[other] =
          Kind == Step::largest ? fmaxf(totals[other], sums[other]) : totals[other] + sums[other];
    }
  }
#pragma unroll
  for (int other = 0; other < kHeldRows; ++other) {
    if (other >= count || own != row) break;
    end_entry(pairs, method.ending, is_a_few ? first_held + other : row,
              is_a_few ? row : first_held + other, totals[other]);
  }
}

}  // namespace

void CudaQueue::thin_tiles(const Pairs& pairs, const Method& method) {
  const int64_t few = std::min(pairs.a.rows.count, pairs.b.rows.count);
  const int64_t many = std::max(pairs.a.rows.count, pairs.b.rows.count);
  with_step(method.step, false, [&](auto kind, auto value) {
    if constexpr (std::is_same_v<decltype(value), float>) {
      launch("pairwise", sum_thin_tiles<kind.value>,
             {{blocks_for(many, kThreads), blocks_for(few, kHeldRows)}, kThreads}, pairs, method,
             few == pairs.a.rows.count);
    }
  });
}

}  // namespace nearmost::cuda
