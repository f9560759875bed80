// map_elements: relu, add and scale.
#include <algorithm>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/map_elements.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

template <ElementMap::Kind Kind, class Value>
void map_run(const ElementMap map, const Value* a, const Value* b, int64_t count, Value* out) {
  // `out` is either an input or apart from both, so no element depends on another.
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
  for (int64_t i = 0; i < count; ++i) out[i] = map.apply<Kind>(a[i], b[i]);
}

template <class Value>
void map_range(const ElementMap& map, int64_t begin, int64_t end) {
  constexpr int64_t kRun = 2048;  // what is widened at a time stays in the nearest cache
  RowReader<Value> a({map.a, map.dtype, 1, map.count}, std::min(kRun, end - begin));
  RowReader<Value> b({map.b, map.dtype, 1, map.count},
                     map.b != nullptr ? std::min(kRun, end - begin) : 0);
  const auto run =
      with_one_of_three(map.kind, [](auto kind) { return &map_run<kind.value, Value>; });
  for (int64_t first = begin; first < end; first += kRun) {
    const int64_t count = std::min(kRun, end - first);
    const Value* values = a.read(0, first, count);
    run(map, values, map.b != nullptr ? b.read(0, first, count) : values, count,
        static_cast<Value*>(map.out) + first);
  }
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::map_elements(const ElementMap& map) {
  constexpr int64_t kLine = 64;  // threads never share a cache line
  const auto kernel = NEARMOST_FOR_ROWS(target_.vectors, map.dtype, map_range);
  parallel(divide_up(map.count, kLine), 0.15 * kLine, [&](int64_t begin, int64_t end) {
    kernel(map, begin * kLine, std::min(end * kLine, map.count));
  });
}

}  // namespace nearmost::cpu
#endif
