// The host's memory as a heap.
#include "backends/cpu/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <fstream>
#include <memory>

namespace nearmost::cpu {
namespace {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kHugePage = int64_t{2} << 20;
// Fewer sizes to an octave find a cached block more often, and waste more of it.
constexpr int64_t kSizesPerOctave = 8;
constexpr int64_t kMostOversize = 4;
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
bool may_borrow(const Block& wanted) {
  return wanted.use != Use::kept && wanted.bytes >= kHugePage / 8 && wanted.bytes <= kUsualCache;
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
  const auto latest_up_to = [&](int64_t most_bytes) {
    return std::ranges::find_last_if(cached_,
                                     [&](const Block& block) {
                                       return block.bytes >= wanted.bytes &&
                                              block.bytes <= most_bytes &&
                                              is_huge(block) == is_huge(wanted);
                                     })
        .begin();
  };
  auto found = latest_up_to(wanted.bytes);
  if (found == cached_.end() && may_borrow(wanted))
    found = latest_up_to(kMostOversize * wanted.bytes);
  if (found != cached_.end()) {
    const Block block = *found;
    if (block.bytes > wanted.bytes) loans_.push_back({block, wanted.bytes});
    cached_.erase(found);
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
  const auto loan =
      std::ranges::find(loans_, released.data, [](const Loan& each) { return each.whole.data; });
  const Block block = loan != loans_.end() ? loan->whole : released;
  if (loan != loans_.end()) loans_.erase(loan);
  // A block that the usual cache cannot hold is the first to go, and pushes out no other.
  cached_.insert(block.bytes > kUsualCache ? cached_.begin() : cached_.end(), block);
  if (cached_.size() > kMostCached) trim(held_ - 1);
}

void HostHeap::trim(int64_t most_held) {
  auto kept = cached_.begin();
  for (; kept != cached_.end() && held_ > most_held; ++kept) give_back(*kept);
  cached_.erase(cached_.begin(), kept);
  // A loan's spare pages go back too, and it is then a block of the size that was asked for.
  for (; !loans_.empty() && held_ > most_held; loans_.pop_back()) {
    const auto& [whole, used] = loans_.back();
    const int64_t page = sysconf(_SC_PAGESIZE);
    void* spare = static_cast<char*>(whole.data) + used;
    std::size_t bytes = whole.bytes - used;
    if (std::align(page, page, spare, bytes) != nullptr)
      madvise(spare, bytes / page * page, MADV_DONTNEED);
    held_ -= whole.bytes - used;
  }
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
