// Splits rows for tensor cores.
#include "backends/cuda/split.cuh"

#include <algorithm>
#include <bit>

#include "backends/cuda/crew.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kSplitThreads = 512;
constexpr int kSplitQuads = 4;

template <class T>
__global__ void __launch_bounds__(kSplitThreads)
    split_rows(const Side side, const Method method, SplitRows split, int crew_size) {
  const Crew crew(crew_size);
  const int64_t row = int64_t{blockIdx.x} * (blockDim.x / crew_size) + threadIdx.x / crew_size;
  if (row >= side.rows.count) return;
  const auto for_each_placed = [&](auto visit) {
    const double weight = method.weight_of(side, row);
    const T* values = side.rows.row<T>(row);
    const int stride = crew_size * kQuad;
    const int64_t end = int64_t{split.stages} * kColumnPadding;
    for (int64_t first = crew.member() * kQuad; first < end; first += kSplitQuads * stride) {
      Quad<T> quads[kSplitQuads];
      load_quads(values, first, stride, side.rows.width, has_whole_quads(values, side.rows.width),
                 quads);
#pragma unroll
      for (int i = 0; i < kSplitQuads; ++i) {
        const int64_t column = first + i * stride;
        if (column < end) visit(column, place<float>(quads[i], weight, method.centre, column, 1));
      }
    }
  };

  float peak = 0;
  float size = 0;
  for_each_placed([&](int64_t /*column*/, const Quad<float>& placed) {
#pragma unroll
    for (const float value : placed.values) {
      peak = fmaxf(peak, fabsf(value));
      size += fabsf(value);
    }
  });
  peak = crew.most(peak);
  size = crew.sum(size);
  const bool is_tame = size == 0 || (peak > 0x1p-45F && size < 0x1p60F);
  const float scale = size > 0 && is_tame ? ldexpf(1, 14 - ilogbf(peak)) : 1;

  float lost = 0;
  for_each_placed([&](int64_t column, const Quad<float>& placed) {
    Quad<__half> high;
    Quad<__half> low;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      const float value = placed.values[i] * scale;
      high.values[i] = __float2half_rn(value);
      const float rest = value - __half2float(high.values[i]);
      low.values[i] = __float2half_rn(rest);
      // The least positive float stands for a value that the scaling itself took to zero.
      const float error = value == 0 && placed.values[i] != 0
                              ? 0x1p-126F
                              : fabsf(rest - __half2float(low.values[i]));
      if (error > fabsf(value) * 0x1p-22F) lost += error;
    }
    SplitLine& line = split.lines[row * split.stages + column / kColumnPadding];
    line.high[column / kQuad % kLineQuads] = high;
    line.low[column / kQuad % kLineQuads] = low;
  });
  lost = crew.sum(lost);
  if (crew.member() == 0) split.terms[row] = {is_tame ? 1 / scale : NAN, lost};
}

}  // namespace

Buffer CudaQueue::split(const Side& side, const Method& method, SplitRows& rows) {
  const auto stages = static_cast<int>(divide_up(side.rows.width, kColumnPadding));
  const int64_t lines = side.rows.count * stages;
  Buffer buffer =
      allocate(lines * sizeof(SplitLine) + side.rows.count * sizeof(SplitTerms), Use::scratch);
  auto* first = static_cast<SplitLine*>(buffer.get());
  rows = {first, reinterpret_cast<SplitTerms*>(first + lines), stages};

  const auto crew = static_cast<int>(std::bit_ceil<uint64_t>(
      std::clamp<int64_t>(stages * kLineQuads / kSplitQuads, kLineQuads, kSplitThreads)));
  const int threads = crew > kWarp ? crew : kSplitThreads / 2;
  with_stored_type(side.rows.dtype, [&](auto element) {
    launch("split", split_rows<decltype(element)>,
           {blocks_for(side.rows.count, threads / crew), threads}, side, method, rows, crew);
  });
  return buffer;
}

}  // namespace nearmost::cuda
