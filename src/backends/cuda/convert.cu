// convert and scatter: between rows of any type and strides, and a dense matrix.
#include <algorithm>
#include <bit>

#include "backends/cuda/queue.cuh"
#include "core/element.hpp"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 256;

/// `lanes` threads, a power of two, share a row. Blocks along y share its columns.
template <class From, class To>
__global__ void convert_rows(const __grid_constant__ Conversion conversion, int lanes,
                             int64_t span) {
  const int64_t end = min((blockIdx.y + 1) * span, conversion.to_width);
  const Matrix& from = conversion.from;
  const int64_t rows_per_block = kThreads / lanes;
  for (int64_t place = blockIdx.x * rows_per_block + threadIdx.x / lanes;
       place < conversion.rows.count; place += gridDim.x * rows_per_block) {
    const int64_t row = conversion.rows[place];
    const From* __restrict__ source = from.row<From>(0) + conversion.axes.offset_of(from, row);
    To* __restrict__ target = static_cast<To*>(conversion.to) + place * conversion.to_width;
    bool is_good = true;
#pragma unroll 4
    for (int64_t column = blockIdx.y * span + threadIdx.x % lanes; column < end; column += lanes) {
      To value{};
      if (column < from.width)
        is_good &= convert_element(source[column * from.column_stride], value);
      target[column] = value;
    }
    if (!is_good && conversion.status != nullptr)
      lower_to(conversion.status->first_bad_converted, row);
  }
}

template <class T>
__global__ void scatter_rows(const __grid_constant__ Scatter scatter) {
  const Matrix& to = scatter.to;
  const int64_t at = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (at >= to.count * to.width) return;
  const_cast<T*>(
      to.row<T>(0))[scatter.axes.offset_of(to, at / to.width) + at % to.width * to.column_stride] =
      static_cast<const T*>(scatter.from)[at];
}

}  // namespace

void CudaQueue::scatter(const Scatter& scatter) {
  const auto kernel =
      scatter.to.dtype == DType::float64 ? scatter_rows<double> : scatter_rows<float>;
  launch("scatter", kernel, {blocks_for(scatter.to.count * scatter.to.width, kThreads), kThreads},
         scatter);
}

void CudaQueue::convert(const Conversion& conversion) {
  constexpr int64_t kMostBlocks = 1 << 20;
  // A transposed matrix's cache lines run across rows, so each warp takes a few columns of several.
  const int most_lanes =
      !conversion.from.has_plain_rows() && conversion.from.stride == 1 && conversion.rows.count >= 8
          ? 8
          : kThreads;
  const auto lanes = static_cast<int>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(conversion.to_width / 4, 1, most_lanes)));
  const auto blocks = static_cast<unsigned>(
      std::min(divide_up(conversion.rows.count, kThreads / lanes), kMostBlocks));
  constexpr int64_t kColumnsPerLane = 64;
  constexpr int64_t kMostSpans = 32768;
  const int64_t span =
      lanes * std::max(kColumnsPerLane, divide_up(conversion.to_width, lanes * kMostSpans));
  const dim3 grid(blocks, blocks_for(conversion.to_width, span));
  with_conversion(conversion.from.dtype, conversion.to_dtype, [&](auto from, auto to) {
    launch("convert", convert_rows<decltype(from), decltype(to)>, {grid, kThreads}, conversion,
           lanes, span);
  });
}

}  // namespace nearmost::cuda
