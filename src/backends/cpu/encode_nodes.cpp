// encode_nodes and fingerprint: one pass over a graph's rows.

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/encode_nodes.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

template <class Value>
void encode_node_rows(const NodeCodes& shared, const Side& rows, int64_t begin, int64_t end) {
  const NodeCodes codes = shared;
  RowReader<Value> reader(rows.rows);
  for (int64_t row = begin; row < end; ++row) {
    const Value* HWY_RESTRICT values = reader.read(row);
    const double weight = rows.terms_of(row).weight;
    int8_t* HWY_RESTRICT code = codes.codes + row * codes.bytes();
    int is_doubtful = weight == 0 ? 1 : 0;
    for (int64_t column = 0; column < codes.frame.width; ++column) {
      const float level = codes.level_of(values[column], weight, column);
      code[column] = static_cast<int8_t>(NodeCodes::code_of(level));
      is_doubtful |= NodeCodes::is_clipped(level) ? 1 : 0;
    }
    codes.doubtful[row] = is_doubtful;
    std::fill(code + codes.frame.width, code + codes.bytes(), 0);
  }
}

template <class Value>
void fingerprint_rows(const Matrix& rows, bool by_direction, uint64_t* prints, int64_t begin,
                      int64_t end) {
  RowReader<Value> reader(rows);
  for (int64_t row = begin; row < end; ++row) {
    const Value* values = reader.read(row);
    Value peak = 0;
    for (int64_t column = 0; by_direction && column < rows.width; ++column)
      peak = std::max(peak, std::abs(values[column]));
    const double size = peak > 0 ? peak : 1;
    uint64_t print = 0;
    for (int64_t column = 0; column < rows.width; ++column)
      print += fingerprint_part(values[column] / size, column);
    prints[row] = print;
  }
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::encode_nodes(const NodeCodes& codes, const Side& rows) {
  const auto kernel = NEARMOST_FOR_ROWS(target_.vectors, rows.rows.dtype, encode_node_rows);
  parallel(rows.rows.count, 10 + 0.5 * static_cast<double>(rows.rows.width),
           [&](int64_t begin, int64_t end) { kernel(codes, rows, begin, end); });
}

void CpuQueue::fingerprint(const Matrix& rows, bool by_direction, uint64_t* prints) {
  const auto kernel = NEARMOST_FOR_ROWS(target_.vectors, rows.dtype, fingerprint_rows);
  parallel(rows.count, 5 + static_cast<double>(rows.width),
           [&](int64_t begin, int64_t end) { kernel(rows, by_direction, prints, begin, end); });
}

}  // namespace nearmost::cpu
#endif
