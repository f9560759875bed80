// update_centres: one thread to a centre.

#include "backends/cpu/queue.hpp"
#include "core/alone.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/update_centres.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

/// It is built for each target for the sake of a fused multiply-add.
template <class Centre>
void move_centres(const CentreUpdate& update, int64_t begin, int64_t end) {
  for (int64_t number = begin; number < end; ++number) {
    const Census part = update.move<Centre>(number, Alone());
    Census& census = update.census[number / update.centres.count];
    add_to(census.movement, part.movement);
    add_to(census.empty, part.empty);
    raise_to(census.largest_shift, part.largest_shift);
  }
}

inline void copy_centres(const CentreUpdate& update, int64_t begin, int64_t end) {
  with_stored_type(update.rows.dtype, [&](auto element) HWY_ATTR {
    for (int64_t number = begin; number < end; ++number)
      update.copy<decltype(element)>(number, Alone());
  });
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::update_centres(const CentreUpdate& update) {
  const Matrix& centres = update.centres.values;
  const auto kernel = update.sources != nullptr
                          ? &HWY_STATIC_DISPATCH(copy_centres)
                          : NEARMOST_FOR_ROWS(target_.vectors, centres.dtype, move_centres);
  parallel(centres.count, 20 + 5 * static_cast<double>(centres.width),
           [&](int64_t begin, int64_t end) { kernel(update, begin, end); });
}

}  // namespace nearmost::cpu
#endif
