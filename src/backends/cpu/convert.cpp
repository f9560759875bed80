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

template <class From, class To>
void convert_rows(const Conversion& conversion, int64_t begin, int64_t end) {
  const Matrix& from = conversion.from;
  for (int64_t place = begin; place < end; ++place) {
    const int64_t row = conversion.rows[place];
    const From* source = from.row<From>(0) + conversion.axes.offset_of(from, row);
    To* to = static_cast<To*>(conversion.to) + place * conversion.to_width;
    // The literal 1 lets the compiler vectorise the usual case.
    const bool is_good = from.has_plain_rows()
                             ? convert_row(source, 1, from.width, to)
                             : convert_row(source, from.column_stride, from.width, to);
    std::fill(to + from.width, to + conversion.to_width, To{});
    if (!is_good && conversion.status != nullptr)
      lower_to(conversion.status->first_bad_converted, row);
  }
}

template <class T>
void scatter_rows(const Scatter& scatter, int64_t begin, int64_t end) {
  const Matrix& to = scatter.to;
  for (int64_t row = begin; row < end; ++row) {
    T* target = const_cast<T*>(to.row<T>(0)) + scatter.axes.offset_of(to, row);
    const T* source = static_cast<const T*>(scatter.from) + row * to.width;
    for (int64_t column = 0; column < to.width; ++column)
      target[column * to.column_stride] = source[column];
  }
}

}  // namespace

void CpuQueue::scatter(const Scatter& scatter) {
  const auto kernel =
      scatter.to.dtype == DType::float64 ? scatter_rows<double> : scatter_rows<float>;
  parallel(scatter.to.count, static_cast<double>(scatter.to.width) + 2,
           [&](int64_t begin, int64_t end) { kernel(scatter, begin, end); });
}

void CpuQueue::convert(const Conversion& conversion) {
  with_conversion(conversion.from.dtype, conversion.to_dtype, [&](auto from, auto to) {
    parallel(conversion.rows.count, static_cast<double>(conversion.to_width) + 2,
             [&](int64_t begin, int64_t end) {
               convert_rows<decltype(from), decltype(to)>(conversion, begin, end);
             });
  });
}

}  // namespace nearmost::cpu
