// Sorts the least of some neighbours, in linear time for usual keys.
#pragma once

#include <vector>

#include "core/distance.hpp"

namespace nearmost::cpu {

/// A comparison sort mispredicts every other branch. This deals the items into about as many
/// buckets, by their keys' leading bits, and leaves an insertion sort almost nothing to do.
class Sorter {
 public:
  /// Puts the `count` least in order at the front. The rest may be overwritten.
  void sort_least(Neighbor* items, int64_t size, int64_t count);

 private:
  int64_t deal(Neighbor* items, int64_t size, int64_t count);

  std::vector<Neighbor> room_;
};

}  // namespace nearmost::cpu
