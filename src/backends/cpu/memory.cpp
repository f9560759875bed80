// The host's memory as a heap.
#include "backends/cpu/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <fstream>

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
  const auto found = std::ranges::find_last_if(cached_, [&](const Block& block) {
                       return block.bytes == wanted.bytes && is_huge(block) == is_huge(wanted);
                     }).begin();
  void* data = nullptr;
  if (found != cached_.end()) {
    data = found->data;
    cached_.erase(found);
    return data;
  }
  cached_.reserve(kMostCached + 1);  // so that a release cannot fail
  if (posix_memalign(&data, is_huge(wanted) ? kHugePage : kCacheLine, wanted.bytes) != 0)
    return nullptr;
#ifdef MADV_HUGEPAGE
  if (is_huge(wanted)) madvise(data, wanted.bytes, MADV_HUGEPAGE);
#endif
  held_ += wanted.bytes;
  return data;
}

void HostHeap::release(const Block& block) {
  if (!kReuses) return give_back(block);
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
