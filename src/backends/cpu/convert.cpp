// convert and scatter: between rows of any type and strides, and a dense matrix.
#include <algorithm>

#include "backends/cpu/queue.hpp"
#include "core/element.hpp"

namespace nearmost::cpu {
namespace {

template <class From, class To>
bool convert_row(const From* from, int64_t step, int64_t width, To* to) {
  int64_t faults = 0;
  for (int64_t column = 0; column < width; ++column) {
    faults += convert_element(from[column * step], to[column]) ? 0 : 1;
  }
  return faults == 0;
}

/// An item is this many columns of one row, so that a long row is shared out too.
constexpr int64_t kSpan = 65536;

struct Span {
  int64_t row;
  int64_t first;
  int64_t end;

  Span(int64_t item, int64_t width)
      : row(width <= kSpan ? item : item / divide_up(width, kSpan)),
        first((item - row * divide_up(width, kSpan)) * kSpan),
        end(std::min(first + kSpan, width)) {}
};

template <class From, class To>
void convert_span(const Conversion& conversion, Span span) {
  const Matrix& from = conversion.from;
  const int64_t row = conversion.rows[span.row];
  const int64_t count = std::max<int64_t>(std::min(span.end, from.width) - span.first, 0);
  const From* source =
      from.row<From>(0) + conversion.axes.offset_of(from, row) + span.first * from.column_stride;
  To* to = static_cast<To*>(conversion.to) + span.row * conversion.to_width + span.first;
  // The literal 1 lets the compiler vectorise the usual case.
  const bool is_good = from.has_plain_rows() ? convert_row(source, 1, count, to)
                                             : convert_row(source, from.column_stride, count, to);
  std::fill(to + count, to + span.end - span.first, To{});
  if (!is_good && conversion.status != nullptr)
    lower_to(conversion.status->first_bad_converted, row);
}

template <class T>
void scatter_span(const Scatter& scatter, Span span) {
  const Matrix& to = scatter.to;
  T* target = const_cast<T*>(to.row<T>(0)) + scatter.axes.offset_of(to, span.row);
  const T* source = static_cast<const T*>(scatter.from) + span.row * to.width;
  for (int64_t column = span.first; column < span.end; ++column)
    target[column * to.column_stride] = source[column];
}

template <class Visit>
void for_each_span(int64_t rows, int64_t width, const Checkpoint& checkpoint, const Visit& visit) {
  parallel_for(
      rows * divide_up(width, kSpan), static_cast<double>(std::min(width, kSpan)) + 2,
      [&](int64_t begin, int64_t end) {
        for (int64_t item = begin; item < end; ++item) visit(Span(item, width));
      },
      checkpoint);
}

}  // namespace

void CpuQueue::convert(const Conversion& conversion) {
  with_conversion(conversion.from.dtype, conversion.to_dtype, [&](auto from, auto to) {
    for_each_span(conversion.rows.count, conversion.to_width, checkpoint_,
                  [&](Span span) { convert_span<decltype(from), decltype(to)>(conversion, span); });
  });
}

void CpuQueue::scatter(const Scatter& scatter) {
  const auto kernel =
      scatter.to.dtype == DType::float64 ? scatter_span<double> : scatter_span<float>;
  for_each_span(scatter.to.count, scatter.to.width, checkpoint_,
                [&](Span span) { kernel(scatter, span); });
}

}  // namespace nearmost::cpu
