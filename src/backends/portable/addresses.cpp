// Addresses for a device whose driver has only buffers.
#include "backends/portable/addresses.hpp"

#include <algorithm>
#include <bit>

namespace nearmost::portable {

/// Sizes are rounded up by less than an eighth, so that a freed allocation often fits again.
int64_t AddressSpace::size_for(int64_t bytes) {
  constexpr uint64_t kSmallestStep = 256;
  constexpr uint64_t kLargestStep = 16 << 20;
  if (bytes >= int64_t{1} << kOffsetBits) return bytes;
  return round_up(bytes,
                  std::clamp(std::bit_floor<uint64_t>(bytes) / 8, kSmallestStep, kLargestStep));
}

void* AddressSpace::allocate(int64_t bytes) {
  const auto address_of = [](std::size_t number) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the host never follows it
    return reinterpret_cast<void*>(kDeviceBit | number << kOffsetBits);
  };
  if (const auto idle = idle_.find(bytes); idle != idle_.end())
    return address_of(idle_.extract(idle).mapped());
  const Hardware& hardware = driver_.hardware();
  if (bytes > hardware.info.total_memory - held_) return nullptr;

  const int64_t page_bytes = int64_t{1} << hardware.page_bits;
  std::vector<Page> pages;
  for (int64_t done = 0; done < bytes; done += page_bytes) {
    if (pages.emplace_back(driver_.allocate(std::min(page_bytes, bytes - done))) != nullptr)
      continue;
    pages.pop_back();
    for (Page page : pages) driver_.release(page);
    return nullptr;
  }
  if (unused_numbers_.empty()) {
    unused_numbers_.push_back(allocations_.size());
    allocations_.emplace_back();
  }
  const std::size_t number = unused_numbers_.back();
  unused_numbers_.pop_back();
  allocations_[number] = std::move(pages);
  held_ += bytes;
  return address_of(number);
}

void AddressSpace::trim(int64_t most_held) {
  if (held_ <= most_held || idle_.empty()) return;
  while (held_ > most_held && !idle_.empty()) {
    const auto largest = idle_.extract(std::prev(idle_.end()));
    for (Page page : std::exchange(allocations_[largest.mapped()], {})) driver_.release(page);
    unused_numbers_.push_back(largest.mapped());
    held_ -= largest.key();
  }
  driver_.finish();  // only then has the driver got them back
}

std::span<const Page> AddressSpace::pages_at(uint64_t address) const {
  const uint64_t number = (address ^ kDeviceBit) >> kOffsetBits;
  return number < allocations_.size() ? allocations_[number] : std::span<const Page>();
}

}  // namespace nearmost::portable
