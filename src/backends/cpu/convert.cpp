// convert: gathers rows of any type and strides into a dense matrix.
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
    To* to = static_cast<To*>(conversion.to) + place * conversion.to_width;
    // The literal 1 lets the compiler vectorise the usual case.
    const bool is_good = from.has_plain_rows()
                             ? convert_row(from.row<From>(row), 1, from.width, to)
                             : convert_row(from.row<From>(row), from.column_stride, from.width, to);
    std::fill(to + from.width, to + conversion.to_width, To{});
    if (!is_good) lower_to(conversion.status->first_bad_converted, row);
  }
}

}  // namespace

void CpuQueue::convert(const Conversion& conversion) {
  with_conversion(conversion.from.dtype, conversion.to_dtype, [&](auto from, auto to) {
    parallel(conversion.rows.count, static_cast<double>(conversion.to_width) + 2,
             [&](int64_t begin, int64_t end) {
               convert_rows<decltype(from), decltype(to)>(conversion, begin, end);
             });
  });
}

}  // namespace nearmost::cpu
