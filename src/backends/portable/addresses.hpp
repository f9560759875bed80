// Addresses for a device whose driver has only buffers.
//
// Above the seam an array is a pointer, to which offsets are added. So each allocation gets a range
// of addresses that no host has, and a launch binds the pages of those that its arguments point to.
#pragma once

#include <map>

#include "backends/portable/driver.hpp"

namespace nearmost::portable {

/// An address is this bit, its allocation's number, and an offset of kOffsetBits.
inline constexpr uint64_t kDeviceBit = uint64_t{1} << 62U;
inline constexpr int kOffsetBits = 40;

inline bool is_device_address(const void* pointer) {
  return (reinterpret_cast<uintptr_t>(pointer) & kDeviceBit) != 0;
}

inline int64_t offset_of(uint64_t address) {
  return static_cast<int64_t>(address & ((uint64_t{1} << kOffsetBits) - 1));
}

/// It keeps freed allocations for the next request of their size. All work is in one order, so they
/// can be used again at once.
class AddressSpace {
 public:
  explicit AddressSpace(Driver& driver) : driver_(driver) {}

  static int64_t size_for(int64_t bytes);

  /// Of a size from `size_for`. Null if there is no room.
  void* allocate(int64_t bytes);
  void release(void* address, int64_t bytes) { idle_.emplace(bytes, number_of(address)); }
  void trim(int64_t most_held);
  int64_t held_bytes() const { return held_; }

  /// Those of the allocation that the address is in; none for null.
  std::span<const Page> pages_at(uint64_t address) const;

 private:
  static std::size_t number_of(const void* address) {
    return (reinterpret_cast<uintptr_t>(address) & ~kDeviceBit) >> kOffsetBits;
  }

  Driver& driver_;
  std::vector<std::vector<Page>> allocations_;
  std::vector<std::size_t> unused_numbers_;
  std::multimap<int64_t, std::size_t> idle_;
  int64_t held_ = 0;
};

}  // namespace nearmost::portable
