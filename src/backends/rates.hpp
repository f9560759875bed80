// How long a device takes over each kind of work. runtime/costs.cpp says how much a call has.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace nearmost {

/// What a pair of rows costs besides its columns, in columns.
inline constexpr int64_t kPairColumns = 32;

/// Amounts of work, or the seconds that one unit of each takes.
struct Work {
  double steps = 0;       ///< launches, with their share of the host's waits
  double streamed = 0;    ///< bytes read from memory
  double encoded = 0;     ///< values turned into codes
  double sieved = 0;      ///< int8 multiply-adds
  double multiplied = 0;  ///< floating-point multiply-adds, in tiles
  double measured = 0;    ///< float64 terms, pair by pair
  double ranked = 0;      ///< neighbours selected

  double seconds(const Work& each) const {
    return steps * each.steps + streamed * each.streamed + encoded * each.encoded +
           sieved * each.sieved + multiplied * each.multiplied + measured * each.measured +
           ranked * each.ranked;
  }
};

/// Measured on one device of each back end, and scaled to the device's size and instructions.
struct Rates {
  Work together{};              ///< the seconds of each unit, on the whole device
  std::optional<Work> alone{};  ///< the same on one of its threads, which a small job takes
  double link = 0;              ///< bytes a second to or from the host
  double start_seconds = 0;     ///< what is left of starting it
  bool is_software = false;     ///< a GPU that the CPU plays
  bool is_integrated = false;
  bool has_float64 = true;  ///< if not, it emulates it, and takes no job of float64 rows

  double seconds(const Work& work) const {
    return std::min(work.seconds(together), work.seconds(alone.value_or(together)));
  }
};

}  // namespace nearmost
