// convert and scatter: between rows of any type and strides, and a dense matrix.
#include <algorithm>
#include <bit>

#include "backends/portable/rows.hpp"

namespace nearmost::portable {
namespace {

constexpr int kColumnsPerThread = 8;

/// A crew takes a span of a row.
NEARMOST_KERNEL void convert_rows(const Conversion& conversion, int crew_size, int64_t spans) {
  const Matrix& from = conversion.from;
  const Crew crew(crew_size);
  const int64_t place = crew.number() / spans;
  if (place >= conversion.rows.count) return;
  const int64_t row = conversion.rows[place];
  const int64_t offset = conversion.axes.offset_of(from, row);
  const int64_t first = (crew.number() - place * spans) * crew_size * kColumnsPerThread;
  const int64_t end = smaller(first + crew_size * kColumnsPerThread, conversion.to_width);
  with_conversion(known(from.dtype), known(conversion.to_dtype), [&](auto source, auto target) {
    using From = decltype(source);
    using To = decltype(target);
    bool is_good = true;
    for (int64_t column = first + crew.member(); column < end; column += crew_size) {
      To value{};
      if (column < from.width)
        is_good &= convert_element(from.row<From>(0)[offset + column * from.column_stride], value);
      static_cast<To*>(conversion.to)[place * conversion.to_width + column] = value;
    }
    if (!is_good && conversion.status != nullptr)
      lower_wide_to(conversion.status->first_bad_converted, row);
  });
}

NEARMOST_KERNEL void scatter_rows(const Scatter& scatter) {
  const Matrix& to = scatter.to;
  const int64_t row = thread_number() / to.width;
  if (row >= to.count) return;
  const int64_t at =
      scatter.axes.offset_of(to, row) + (thread_number() - row * to.width) * to.column_stride;
  const auto move = [&](auto element) {
    using T = decltype(element);
    const_cast<T*>(to.row<T>(0))[at] = static_cast<const T*>(scatter.from)[thread_number()];
  };
  known(to.dtype) == DType::float64 ? move(uint64_t{}) : move(uint32_t{});
}

}  // namespace

void PortableQueue::convert(const Conversion& conversion) {
  const auto crew = static_cast<int>(std::bit_ceil<uint64_t>(
      std::min<int64_t>(divide_up(conversion.to_width, kColumnsPerThread), kUsualThreads)));
  const int64_t spans = divide_up(conversion.to_width, crew * kColumnsPerThread);
  launch(KERNEL(convert_rows), threads_for(conversion.rows.count * spans, crew), conversion, crew,
         spans);
}

void PortableQueue::scatter(const Scatter& scatter) {
  launch(KERNEL(scatter_rows), threads_for(scatter.to.count * scatter.to.width), scatter);
}

}  // namespace nearmost::portable
