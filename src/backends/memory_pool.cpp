// A device's memory: the limit, the policy and the figures.
#include "backends/memory_pool.hpp"

#include <pthread.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "core/message.hpp"

namespace nearmost {
namespace {

// Under the adaptive policy the cache is at most one part in this many of what others could use.
constexpr int64_t kSpareParts = 4;
// A cache this small troubles nobody, and is kept without asking how full the device is.
constexpr int64_t kSmallCache = int64_t{64} << 20;
// Asking takes as long as a small call.
constexpr auto kLookInterval = std::chrono::milliseconds(100);
constexpr int64_t kScratchParts = 4;
constexpr int64_t kLeastScratch = int64_t{128} << 10;
// What fits leaves one part in this many of the pool's whole room, or else the least to work in.
constexpr int64_t kWorkingParts = 8;
constexpr int64_t kLeastWorkingRoom = int64_t{1} << 20;

}  // namespace

Buffer MemoryPool::allocate(int64_t bytes, Use use, void* stream) {
  Block block{nullptr, heap_->size_for(std::max<int64_t>(bytes, 1)), use, stream};
  block.data = take(block);
  if (block.data == nullptr) {
    trim();
    block.data = take(block);
  }
  if (block.data == nullptr) {
    const std::scoped_lock lock(mutex_);
    throw OutOfMemory(message(device_, " is out of memory: allocating ", bytes, " bytes, with ",
                              heap_->free_bytes(), " free and ", stats_.in_use,
                              " in use by nearmost"));
  }
  return {block.data, [this, block](void* /*data*/) { release(block); }};
}

void* MemoryPool::take(const Block& wanted) {
  const std::scoped_lock lock(mutex_);
  if (limit_ && wanted.bytes > *limit_ - stats_.in_use) {
    throw OutOfMemory(message(device_, " is out of memory: allocating ", wanted.bytes,
                              " bytes, with ", stats_.in_use, " in use, would pass its limit of ",
                              *limit_));
  }
  const int64_t held = heap_->held_bytes();
  void* data = heap_->allocate(wanted);
  if (data == nullptr) return nullptr;
  stats_.in_use += wanted.bytes;
  stats_.peak = std::max(stats_.peak, stats_.in_use);
  ++stats_.allocations;
  if (heap_->held_bytes() <= held) {
    ++stats_.hits;
  } else if (limit_) {
    heap_->trim(*limit_);
  }
  return data;
}

void MemoryPool::release(const Block& block) noexcept {
  const bool is_idle = block.use == Use::kept || !heap_->is_stream_ordered();
  bool is_counted = true;
  try {
    // Its stream may be gone, and its owner may have used it on others.
    if (block.use == Use::kept) heap_->wait();
    const std::scoped_lock lock(mutex_);
    stats_.in_use -= block.bytes;
    is_counted = false;
    heap_->release(block);
  } catch (const std::exception&) {
    // The device has failed, or the process is ending or was forked. The memory is out of reach,
    // and the next call that uses the device says so.
    const std::scoped_lock lock(mutex_);
    stats_.in_use -= is_counted ? block.bytes : 0;
  }
  if (is_idle) settle([this] { heap_->wait(); });
}

void MemoryPool::settle(const std::function<void()>& wait) noexcept {
  try {
    std::unique_lock lock(mutex_);
    const int64_t held = heap_->held_bytes();
    if (held <= most_held(held)) return;
    lock.unlock();
    wait();
    lock.lock();
    heap_->trim(most_held(heap_->held_bytes()));
  } catch (const std::exception&) {
    // As in `release`.
  }
}

int64_t MemoryPool::most_held(int64_t held) {
  const int64_t in_use = stats_.in_use;
  int64_t most = policy_ == MemoryPolicy::conservative ? in_use : held;
  if (policy_ == MemoryPolicy::adaptive && held - in_use > kSmallCache) {
    if (const Clock::time_point now = Clock::now(); now - looked_at_ > kLookInterval) {
      obtainable_ = heap_->free_bytes() + held;
      looked_at_ = now;
    }
    most = in_use + std::clamp((obtainable_ - in_use) / kSpareParts, kSmallCache,
                               std::max(usual_cache_, kSmallCache));
  }
  return std::min(most, std::max(limit_.value_or(most), in_use));
}

void MemoryPool::trim() {
  if (stats().cached == 0) return;
  heap_->wait();
  const std::scoped_lock lock(mutex_);
  heap_->trim(0);
}

int64_t MemoryPool::room() const {
  const std::scoped_lock lock(mutex_);
  const int64_t whole =
      std::min(heap_->free_bytes() + heap_->held_bytes(), limit_.value_or(INT64_MAX));
  return std::max<int64_t>(whole - stats_.in_use, 0);
}

bool MemoryPool::fits(int64_t bytes) const {
  std::unique_lock lock(mutex_);
  const std::optional<int64_t> limit = limit_;
  const int64_t in_use = stats_.in_use;
  lock.unlock();
  const bool is_small = bytes <= kSmallCache;
  if (bytes == 0 || (is_small && !limit)) return true;
  const int64_t left = is_small ? *limit - in_use : room();
  return bytes <= left - std::max((left + in_use) / kWorkingParts, kLeastWorkingRoom);
}

int64_t MemoryPool::scratch_bytes(int64_t usual) const {
  const std::scoped_lock lock(mutex_);
  return limit_
             ? std::min(std::max((*limit_ - stats_.in_use) / kScratchParts, kLeastScratch), usual)
             : usual;
}

bool MemoryPool::takes_most_of_limit(int64_t bytes) const {
  return bytes / (kScratchParts - 1) > scratch_bytes(INT64_MAX);
}

std::optional<int64_t> MemoryPool::limit() const {
  const std::scoped_lock lock(mutex_);
  return limit_;
}

void MemoryPool::set_limit(std::optional<int64_t> bytes) {
  if (bytes && *bytes < 0)
    throw ValueError(message("limit is ", *bytes, "; pass a number of bytes, or none"));
  std::unique_lock lock(mutex_);
  limit_ = bytes;
  lock.unlock();
  settle([this] { heap_->wait(); });
}

MemoryPolicy MemoryPool::policy() const {
  const std::scoped_lock lock(mutex_);
  return policy_;
}

void MemoryPool::set_policy(MemoryPolicy policy) {
  std::unique_lock lock(mutex_);
  policy_ = policy;
  lock.unlock();
  settle([this] { heap_->wait(); });
}

void MemoryPool::note_copy(Direction direction, int64_t bytes, double seconds) {
  const std::scoped_lock lock(mutex_);
  Traffic& traffic = traffic_[std::to_underlying(direction)];
  traffic.bytes += bytes;
  traffic.timed_bytes += seconds > 0 ? static_cast<double>(bytes) : 0;
  traffic.seconds += seconds;
}

void MemoryPool::guard_forks() {
  static std::mutex list_mutex;
  static auto* const guarded = new std::vector<std::mutex*>;
  const auto lock_all = [] {
    list_mutex.lock();
    for (std::mutex* each : *guarded) each->lock();
  };
  const auto unlock_all = [] {
    for (std::mutex* each : *guarded) each->unlock();
    list_mutex.unlock();
  };
  [[maybe_unused]] static const int registered = pthread_atfork(lock_all, unlock_all, unlock_all);
  const std::scoped_lock lock(list_mutex);
  guarded->push_back(&mutex_);
}

MemoryStats MemoryPool::stats() {
  const std::scoped_lock lock(mutex_);
  const auto rate = [](const Traffic& traffic) {
    return traffic.seconds > 0 ? traffic.timed_bytes / traffic.seconds : 0;
  };
  const auto& [up, down] = traffic_;
  MemoryStats stats = stats_;
  stats.cached = std::max<int64_t>(heap_->held_bytes() - stats.in_use, 0);
  stats.uploaded = up.bytes;
  stats.downloaded = down.bytes;
  stats.upload_bandwidth = rate(up);
  stats.download_bandwidth = rate(down);
  return stats;
}

}  // namespace nearmost
