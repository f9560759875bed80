// A call's memory.
#include "backends/cpu/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <new>

namespace nearmost::cpu {
namespace {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kHugePage = int64_t{2} << 20;
// Smaller blocks are reused by malloc itself. Larger ones are seldom asked for twice, and keeping
// them would raise the call's peak.
constexpr int64_t kSmallestKept = int64_t{256} << 10;
constexpr int64_t kLargestKept = int64_t{128} << 20;
constexpr int64_t kMostIdleBytes = int64_t{128} << 20;

Buffer allocate_fresh(int64_t bytes, Use use) {
  // Huge pages make first writes and random reads several times cheaper, but would make a sparse
  // buffer resident.
  const bool huge = use != Use::lists && bytes >= 2 * kHugePage;
  void* data = nullptr;
  if (posix_memalign(&data, huge ? kHugePage : kCacheLine, std::max<int64_t>(bytes, 1)) != 0) {
    throw std::bad_alloc();
  }
#ifdef MADV_HUGEPAGE
  if (huge) madvise(data, bytes, MADV_HUGEPAGE);
#endif
  return {data, &std::free};
}

}  // namespace

Buffer Scratch::allocate(int64_t bytes, Use use) {
  if (bytes < kSmallestKept) return allocate_fresh(bytes, use);
  Block* fitting = nullptr;
  int64_t idle_bytes = 0;
  for (Block& block : blocks_) {
    if (block.memory.use_count() > 1) continue;
    idle_bytes += block.bytes;
    const bool fits = block.use == use && block.bytes >= bytes && block.bytes <= 8 * bytes;
    if (fits && (fitting == nullptr || block.bytes < fitting->bytes)) fitting = &block;
  }
  if (fitting != nullptr) return fitting->memory;
  if (idle_bytes + bytes > kMostIdleBytes)
    std::erase_if(blocks_, [](const Block& block) { return block.memory.use_count() == 1; });
  Buffer memory = allocate_fresh(bytes, use);
  if (use != Use::kept && bytes <= kLargestKept) blocks_.push_back({memory, bytes, use});
  return memory;
}

}  // namespace nearmost::cpu
