// inspect: each row's terms, and the range of a matrix's values.
#include <algorithm>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/inspect.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

template <class Value>
RowFacts facts_of(const Value* row, const double* centre, int64_t width) {
  const Doubles doubles;
  const DoubleVector zero = hn::Zero(doubles);
  const DoubleVector infinity = hn::Set(doubles, kInfinity);
  DoubleVector squares = zero, sum = zero, least = zero, smallest = infinity, largest = zero;
  int64_t column = 0;
  for (; column + kDoubleLanes <= width; column += kDoubleLanes) {
    const DoubleVector value = load_doubles(row + column);
    const DoubleVector offset =
        centre != nullptr ? hn::Sub(value, load_doubles(centre + column)) : value;
    squares = hn::MulAdd(offset, offset, squares);
    sum = hn::Add(sum, value);
    least = hn::Min(least, value);
    smallest = hn::Min(smallest, hn::IfThenElse(hn::Eq(value, zero), infinity, hn::Abs(value)));
    largest = hn::Max(largest, hn::Abs(value));
  }
  RowFacts facts;
  if (column > 0) {
    facts = {sum_of(squares), sum_of(sum), hn::GetLane(hn::MinOfLanes(doubles, least)),
             hn::GetLane(hn::MinOfLanes(doubles, smallest)),
             hn::GetLane(hn::MaxOfLanes(doubles, largest))};
  }
  for (; column < width; ++column) facts.add(row[column], centre != nullptr ? centre[column] : 0);
  return facts;
}

template <class Value>
void inspect_rows(const Inspection& inspection, int64_t begin, int64_t end) {
  const Matrix& rows = inspection.rows;
  RowReader<Value> reader(rows);
  for (int64_t row = begin; row < end; ++row) {
    const Value* values = reader.read(row);
    RowFacts facts;
    for (int64_t first = 0; first < rows.width; first += kSumColumns) {
      const double* centre = inspection.centre != nullptr ? inspection.centre + first : nullptr;
      facts.join(facts_of(values + first, centre, std::min(rows.width - first, kSumColumns)));
    }
    inspection.record(row, values, facts, lower_to);
  }
}

void count_row_bits(const Inspection& inspection, int64_t begin, int64_t end) {
  for (int64_t row = begin; row < end; ++row) inspection.record_bits(row);
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::inspect(const Inspection& inspection) {
  const auto kernel = is_bit_metric(inspection.metric)
                          ? NEARMOST_FOR_VECTORS(target_.vectors, count_row_bits)
                          : NEARMOST_FOR_ROWS(target_.vectors, inspection.rows.dtype, inspect_rows);
  parallel(inspection.rows.count, 15 + 0.25 * static_cast<double>(inspection.rows.width),
           [&](int64_t begin, int64_t end) { kernel(inspection, begin, end); });
}

}  // namespace nearmost::cpu
#endif
