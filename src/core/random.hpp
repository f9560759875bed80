// Random numbers that depend only on a seed and a position, so that any thread can draw any one.
#pragma once

#include "core/portable.hpp"

namespace nearmost {

/// The steps and the mixing are those of SplitMix64.
class Random {
 public:
  NEARMOST_SHARED explicit Random(uint64_t seed) : bits_(seed) {}

  /// An independent stream.
  NEARMOST_SHARED Random at(uint64_t position) const {
    uint64_t mixed = bits_ + (position + 1) * 0x9E3779B97F4A7C15;
    mixed = (mixed ^ mixed >> 30U) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ mixed >> 27U) * 0x94D049BB133111EB;
    return Random(mixed ^ mixed >> 31U);
  }

  NEARMOST_SHARED uint64_t bits() const { return bits_; }

  /// In [0, 1).
  NEARMOST_SHARED double uniform() const { return static_cast<double>(bits_ >> 11U) * 0x1p-53; }

  /// In [0, count).
  NEARMOST_SHARED int64_t below(int64_t count) const {
    return static_cast<int64_t>(bits_ % static_cast<uint64_t>(count));
  }

 private:
  uint64_t bits_;
};

}  // namespace nearmost
