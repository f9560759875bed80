// convert: gathers rows of any type and strides into a dense matrix.
#include <algorithm>
#include <bit>

#include "backends/cuda/queue.cuh"
#include "core/element.hpp"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 256;

/// `lanes` threads, a power of two, share a row.
template <class From, class To>
__global__ void convert_rows(Conversion conversion, int lanes) {
  const Matrix& from = conversion.from;
  const int64_t rows_per_block = kThreads / lanes;
  for (int64_t place = blockIdx.x * rows_per_block + threadIdx.x / lanes;
       place < conversion.rows.count; place += gridDim.x * rows_per_block) {
    const int64_t row = conversion.rows[place];
    const From* __restrict__ source = from.row<From>(row);
    To* __restrict__ target = static_cast<To*>(conversion.to) + place * conversion.to_width;
    bool is_good = true;
#pragma unroll 4
    for (int64_t column = threadIdx.x % lanes; column < conversion.to_width; column += lanes) {
      To value{};
      if (column < from.width)
        is_good &= convert_element(source[column * from.column_stride], value);
      target[column] = value;
    }
    if (!is_good) lower_to(conversion.status->first_bad_converted, row);
  }
}

}  // namespace

void CudaQueue::convert(const Conversion& conversion) {
  constexpr int64_t kMostBlocks = 1 << 20;
  const auto lanes = static_cast<int>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(conversion.to_width / 4, 1, kThreads)));
  const auto blocks = static_cast<unsigned>(
      std::min(divide_up(conversion.rows.count, kThreads / lanes), kMostBlocks));
  with_conversion(conversion.from.dtype, conversion.to_dtype, [&](auto from, auto to) {
    launch("convert", convert_rows<decltype(from), decltype(to)>, {blocks, kThreads}, conversion,
           lanes);
  });
}

}  // namespace nearmost::cuda
