// relink: a thread to a node.
#include <algorithm>

#include "backends/cpu/queue.hpp"
#include "core/alone.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/relink.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/codes-inl.hpp"
#include "backends/cpu/pair-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

template <class Value>
class LinkMeter {
 public:
  explicit LinkMeter(const Relinking& relinking)
      : codes_(relinking.codes.codes),
        bytes_(relinking.codes.bytes()),
        first_(relinking.rows),
        second_(relinking.rows),
        meter_(relinking.formula, relinking.rows.width, std::is_same_v<Value, double>),
        code_(bytes_) {}

  void prefetch(int64_t row, bool on_codes) const {
    on_codes ? prefetch_code(code_of(row), bytes_) : second_.prefetch(row);
  }

  /// The first row seldom changes, and is kept in the form that sums read.
  uint32_t key(int64_t first, int64_t second, bool on_codes) {
    if (on_codes)
      return QueryCode::key(sum_codes<false, 1>(widened(first), {code_of(second)}, bytes_)[0]);
    if (std::exchange(read_, first) != first) values_ = first_.read(first);
    const Value* other = second_.read(second);
    return measured_key(meter_.distance(meter_.sums(values_, other), values_, other));
  }

  int count_below(const uint32_t* rows, int last, uint32_t bar, bool on_codes) {
    constexpr int kTogether = 4;
    int count = 0;
    int i = 0;
    for (const int16_t* own = on_codes ? widened(rows[last]) : nullptr;
         on_codes && i + kTogether <= last; i += kTogether) {
      const auto sums = sum_codes<false, kTogether>(
          own, {code_of(rows[i]), code_of(rows[i + 1]), code_of(rows[i + 2]), code_of(rows[i + 3])},
          bytes_);
      for (const int sum : sums) count += QueryCode::key(sum) < bar ? 1 : 0;
    }
    for (; i < last; ++i) count += key(rows[last], rows[i], on_codes) < bar ? 1 : 0;
    return count;
  }

 private:
  HWY_INLINE const int8_t* code_of(int64_t row) const { return codes_ + row * bytes_; }

  HWY_INLINE const int16_t* widened(int64_t row) {
    if (std::exchange(coded_, row) != row) std::copy_n(code_of(row), bytes_, code_.data());
    return code_.data();
  }

  const int8_t* codes_;
  int64_t bytes_;
  RowReader<Value> first_;
  RowReader<Value> second_;
  PairMeter<Value, Value> meter_;
  std::vector<int16_t> code_;
  const Value* values_ = nullptr;
  int64_t coded_ = -1;
  int64_t read_ = -1;
};

template <class Value>
void relink_nodes(const Relinking& shared, int64_t begin, int64_t end) {
  const Relinking relinking = shared;
  LinkMeter<Value> meter(relinking);
  RelinkRoom room;
  for (int64_t item = begin; item < end; ++item) relinking.run(item, room, Alone(), meter);
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::relink(const Relinking& relinking) {
  const auto kernel = is_bit_metric(relinking.formula.metric)
                          ? NEARMOST_FOR_VECTORS(target_.vectors, relink_nodes<uint8_t>)
                          : NEARMOST_FOR_ROWS(target_.vectors, relinking.rows.dtype, relink_nodes);
  const int64_t width = relinking.rows.width / (relinking.codes.codes != nullptr ? 8 : 1);
  parallel(relinking.count,
           relinking.degree * relinking.degree * pair_nanoseconds(relinking.formula.metric, width),
           [&](int64_t begin, int64_t end) { kernel(relinking, begin, end); });
}

}  // namespace nearmost::cpu
#endif
