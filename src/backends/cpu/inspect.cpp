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

/// Short rows that need no terms of their own, many at a time. A block that holds the first of
/// something is read again, to find its row.
template <class Value>
void inspect_blocks(const Inspection& inspection, int64_t begin, int64_t end) {
  const Matrix& rows = inspection.rows;
  const int64_t block = kSumColumns / rows.width;
  RowReader<Value> reader({rows.data, rows.dtype, 1, rows.count * rows.width}, kSumColumns);
  for (int64_t row = begin; row < end; row += block) {
    const int64_t count = std::min(block, end - row);
    const Value* values = reader.read(0, row * rows.width, count * rows.width);
    const RowFacts facts = facts_of(values, nullptr, count * rows.width);
    const uint64_t negative =
        std::atomic_ref(inspection.extent->first_negative).load(std::memory_order_relaxed);
    if (is_finite(facts.sum) && (facts.least >= 0 || negative <= static_cast<uint64_t>(row))) {
      inspection.record(row, values, facts, lower_to);
    } else {
      inspect_rows<Value>(inspection, row, row + count);
    }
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
  const Matrix& rows = inspection.rows;
  const bool takes_blocks = inspection.terms == nullptr && rows.stride == rows.width &&
                            rows.width > 0 && rows.width <= kSumColumns / 2;
  auto kernel = takes_blocks ? NEARMOST_FOR_ROWS(target_.vectors, rows.dtype, inspect_blocks)
                             : NEARMOST_FOR_ROWS(target_.vectors, rows.dtype, inspect_rows);
  if (is_bit_metric(inspection.metric))
    kernel = NEARMOST_FOR_VECTORS(target_.vectors, count_row_bits);
  parallel(rows.count, (takes_blocks ? 0 : 15) + 0.25 * static_cast<double>(rows.width),
           [&](int64_t begin, int64_t end) { kernel(inspection, begin, end); });
}

}  // namespace nearmost::cpu
#endif
