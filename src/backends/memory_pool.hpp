// A device's memory: the limit, the policy and the figures, over a back end's own heap.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "core/portable.hpp"
#include "nearmost/error.hpp"
#include "nearmost/memory.hpp"

namespace nearmost {

using Buffer = std::shared_ptr<void>;

enum class Use : uint8_t {
  lists,    ///< freed before its queue, and mostly never touched
  scratch,  ///< freed before its queue
  kept,     ///< may outlive its queue
};

/// The device is sound, and a smaller request may succeed.
class OutOfMemory : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

struct Block {
  void* data = nullptr;
  int64_t bytes = 0;
  Use use = Use::scratch;
  void* stream = nullptr;  ///< on which it is allocated, and unless it is kept, freed
};

/// Memory that stays cached when it is freed, until it is trimmed. Only `wait` is called from
/// several threads at once.
class Heap {
 public:
  Heap() = default;
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  virtual ~Heap() = default;

  /// What a request takes.
  virtual int64_t size_for(int64_t bytes) const { return bytes; }
  /// Null if the device has no room.
  virtual void* allocate(const Block& wanted) = 0;
  virtual void release(const Block& block) = 0;
  /// In use and cached.
  virtual int64_t held_bytes() = 0;
  /// Gives back cached memory until it holds no more than this, as far as it can without waiting.
  virtual void trim(int64_t most_held) = 0;
  /// Of the whole device.
  virtual int64_t free_bytes() = 0;
  /// For all of the device's work, so that whatever was freed is idle.
  virtual void wait() = 0;
  /// Whether a free takes effect only when its stream reaches it.
  virtual bool is_stream_ordered() const = 0;
};

enum class Direction : uint8_t { upload, download };

/// Safe for any number of threads. It is never destroyed while a buffer is left.
class MemoryPool {
 public:
  /// The adaptive policy caches at most `usual_cache`.
  MemoryPool(std::string device, std::unique_ptr<Heap> heap, int64_t usual_cache)
      : device_(std::move(device)), heap_(std::move(heap)), usual_cache_(usual_cache) {}

  Buffer allocate(int64_t bytes, Use use, void* stream);
  /// At the end of a queue: applies the policy. `wait` finishes the queue's work.
  void settle(const std::function<void()>& wait) noexcept;
  void trim();

  /// What could still be allocated, under the limit and beside other programs.
  int64_t room() const;
  /// Whether so much more would leave enough to work in.
  bool fits(int64_t bytes) const;
  /// What one batch may take: `usual`, or less under a limit.
  int64_t scratch_bytes(int64_t usual) const;
  /// Whether so much more would leave no room under the limit for even one batch.
  bool takes_most_of_limit(int64_t bytes) const;
  std::optional<int64_t> limit() const;
  void set_limit(std::optional<int64_t> bytes);
  MemoryPolicy policy() const;
  void set_policy(MemoryPolicy policy);

  /// `seconds` is 0 for a copy that is too short to time.
  void note_copy(Direction direction, int64_t bytes, double seconds);
  MemoryStats stats();

  /// Keeps a forked child from finding the pool locked. It must then last as long as the process.
  void guard_forks();

 private:
  using Clock = std::chrono::steady_clock;

  struct Traffic {
    int64_t bytes = 0;
    double timed_bytes = 0;
    double seconds = 0;
  };

  void* take(const Block& wanted);
  void release(const Block& block) noexcept;
  /// What the policy and the limit let the heap hold now.
  int64_t most_held(int64_t held);

  std::string device_;
  std::unique_ptr<Heap> heap_;
  int64_t usual_cache_;
  mutable std::mutex mutex_;
  std::optional<int64_t> limit_;
  MemoryPolicy policy_ = MemoryPolicy::adaptive;
  MemoryStats stats_;
  Traffic traffic_[2];
  int64_t obtainable_ = 0;  ///< the device's free bytes and those that the heap holds
  Clock::time_point looked_at_;
};

}  // namespace nearmost
