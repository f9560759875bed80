// The host's memory as a heap.
#include "backends/cpu/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <fstream>
#include <ranges>

namespace nearmost::cpu {
namespace {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kHugePage = int64_t{2} << 20;
// Fewer sizes to an octave find a cached block more often, and waste more of it.
constexpr int64_t kSizesPerOctave = 8;
constexpr int64_t kUsualCache = int64_t{256} << 20;
// A miss reads through the whole cache.
constexpr std::size_t kMostCached = 1024;

#ifdef NEARMOST_SANITIZED
constexpr bool kReuses = false;  // a sanitizer must see each block's true size and life
#else
constexpr bool kReuses = true;
#endif

/// Huge pages make first writes and random reads several times cheaper, but would make a sparse
/// buffer resident.
bool is_huge(const Block& block) { return block.use != Use::lists && block.bytes >= 2 * kHugePage; }

/// Large scratch differs a little from one step of a call to the next, and is soon given back.
int64_t largest_for(const Block& wanted) {
  constexpr int64_t kMostOversize = 4;
  const bool may_borrow = wanted.use != Use::kept && wanted.bytes >= kHugePage / 8;
  return may_borrow && wanted.bytes <= kUsualCache ? kMostOversize * wanted.bytes : wanted.bytes;
}

}  // namespace

std::string system_fact(const char* table, std::string_view name) {
  std::ifstream lines(table);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(name)) continue;
    const auto start = line.find_first_not_of(" \t:", name.size());
    return start == std::string::npos ? "" : line.substr(start);
  }
  return "";
}

int64_t available_bytes() {
  const auto number = [](const char* table, std::string_view name) -> int64_t {
    return std::strtoll(system_fact(table, name).c_str(), nullptr, 10);
  };
  const int64_t machine = number("/proc/meminfo", "MemAvailable") * 1024;
  // A container may have far less than its machine. With no limit it says "max", which reads as 0.
  const int64_t container = number("/sys/fs/cgroup/memory.max", "");
  if (container == 0) return machine;
  return std::clamp<int64_t>(container - number("/sys/fs/cgroup/memory.stat", "anon "), 0, machine);
}

int64_t HostHeap::size_for(int64_t bytes) const {
  if (!kReuses || bytes > kUsualCache) return bytes;
  return round_up(
      bytes, std::max<int64_t>(std::bit_floor<uint64_t>(bytes) / kSizesPerOctave, 4 * kCacheLine));
}

void* HostHeap::allocate(const Block& wanted) {
  const auto waste = [&](const Block& block) {
    const bool suits = is_huge(block) == is_huge(wanted) && block.bytes >= wanted.bytes &&
                       block.bytes <= largest_for(wanted);
    return suits ? block.bytes - wanted.bytes : INT64_MAX;
  };
  const auto latest_first = std::views::reverse(cached_);
  const auto found = std::ranges::min_element(latest_first, {}, waste);
  if (found != latest_first.end() && waste(*found) != INT64_MAX) {
    const Block block = *found;
    if (block.bytes > wanted.bytes) oversized_.push_back(block);
    cached_.erase(std::prev(found.base()));
    return block.data;
  }
  void* data = nullptr;
  cached_.reserve(kMostCached + 1);  // so that a release cannot fail
  if (posix_memalign(&data, is_huge(wanted) ? kHugePage : kCacheLine, wanted.bytes) != 0)
    return nullptr;
#ifdef MADV_HUGEPAGE
  if (is_huge(wanted)) madvise(data, wanted.bytes, MADV_HUGEPAGE);
#endif
  held_ += wanted.bytes;
  return data;
}

void HostHeap::release(const Block& released) {
  if (!kReuses) return give_back(released);
  const auto lent = std::ranges::find(oversized_, released.data, &Block::data);
  const Block block = lent != oversized_.end() ? *lent : released;
  if (lent != oversized_.end()) oversized_.erase(lent);
  // A block that the usual cache cannot hold is the first to go, and pushes out no other.
  cached_.insert(block.bytes > kUsualCache ? cached_.begin() : cached_.end(), block);
  if (cached_.size() > kMostCached) trim(held_ - 1);
}

void HostHeap::trim(int64_t most_held) {
  auto kept = cached_.begin();
  for (; kept != cached_.end() && held_ > most_held; ++kept) give_back(*kept);
  cached_.erase(cached_.begin(), kept);
}

void HostHeap::give_back(const Block& block) {
  std::free(block.data);
  held_ -= block.bytes;
}

MemoryPool& host_pool() {
  static MemoryPool* const pool = [] {
    auto* made = new MemoryPool("cpu", std::make_unique<HostHeap>(), kUsualCache);
    made->guard_forks();
    return made;
  }();
  return *pool;
}

}  // namespace nearmost::cpu
