// What each pointer can point into. Neither language has pointers that may be to any buffer, so
// pointers that can be taken for one another share a *region*, to which buffers are bound.
#pragma once

#include <vector>

#include "core/portable.hpp"

namespace nearmost::translator {

enum class Space : uint8_t { device, group, thread };

struct Region {
  Space space = Space::device;
  int64_t bytes = 0;            ///< of a group's or a thread's array
  std::vector<int> pointers{};  ///< the places, among the arguments, of those that point into it
  int widest_access = 0;        ///< 0 if it is never used
  int narrowest_write = 0;      ///< 0 if it is only read
  bool has_atomics = false;
};

/// That of a null pointer.
inline constexpr int kNoRegion = -1;

class Regions {
 public:
  int add(Region region) {
    regions_.push_back(std::move(region));
    return parents_.emplace_back(static_cast<int>(parents_.size()));
  }

  /// The number that stands for all that were joined with it.
  int find(int region) const {
    while (parents_[region] != region) region = parents_[region];
    return region;
  }

  /// False if they are different arrays of a group's or a thread's.
  bool join(int a, int b) {
    if (a == kNoRegion || b == kNoRegion || find(a) == find(b)) return true;
    if (is_open(a)) std::swap(a, b);
    Region& kept = (*this)[a];
    const Region& other = (*this)[b];
    if (!is_open(b) && (kept.space != Space::device || other.space != Space::device)) return false;
    kept.pointers.insert(kept.pointers.end(), other.pointers.begin(), other.pointers.end());
    parents_[find(b)] = find(a);
    return true;
  }

  Region& operator[](int region) { return regions_[find(region)]; }

 private:
  bool is_open(int region) {
    return (*this)[region].pointers.empty() && (*this)[region].bytes == 0;
  }

  std::vector<Region> regions_;
  std::vector<int> parents_;
};

}  // namespace nearmost::translator
