// One call on one device: its queue, its progress and its figures.
#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "backends/backend.hpp"
#include "nearmost/call.hpp"

namespace nearmost {

/// One launch is kept to about this long, so that the caller can stop between two.
inline constexpr double kLaunchSeconds = 0.1;

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

class Call {
 public:
  /// Progress counts up to `total`. A call that `only_enqueues` ends without waiting.
  Call(Backend& backend, const CallOptions& options, int64_t total, bool only_enqueues = false);
  /// A step of `outer`, on any device, with figures of its own. It is never finished.
  Call(Call& outer, Backend& backend);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  Backend& backend() const { return backend_; }
  Queue& queue() const { return *queue_; }
  const Traits& traits() const { return traits_; }
  const CallOptions& options() const { return options_; }
  int64_t total() const { return total_; }
  Stats& stats() { return stats_; }

  /// What is left of the device's memory, for a call that will plan to use much of it. Such calls
  /// take turns, so this waits for any other to end.
  int64_t claim_room();
  /// For a call that lasts, and has given back what it took beyond what `fits`.
  void end_claim() { claim_.reset(); }
  bool fits(int64_t bytes) const { return backend_.pool().fits(bytes); }
  /// What one step may take, now that the call holds what it holds.
  int64_t scratch_bytes() const { return backend_.pool().scratch_bytes(traits_.scratch_bytes); }

  /// A queue of another device, on the caller's stream if it has one there.
  std::unique_ptr<Queue> open(Memory memory);

  template <class T>
  std::shared_ptr<T> allocate(int64_t count, Use use) const {
    return std::static_pointer_cast<T>(queue_->allocate(count * int64_t{sizeof(T)}, use));
  }

  /// For arrays that live as long as `owners`.
  template <class T>
  T* allocate(int64_t count, Use use, std::vector<Buffer>& owners) const {
    return static_cast<T*>(owners.emplace_back(allocate<T>(count, use)).get());
  }

  template <class T>
  std::shared_ptr<T> upload(const std::vector<T>& values, Use use = Use::scratch) const {
    auto on_device = allocate<T>(std::ssize(values), use);
    if (!values.empty())
      queue_->copy(on_device.get(), values.data(), std::ssize(values) * int64_t{sizeof(T)});
    return on_device;
  }

  /// Waits for the queue.
  template <class T>
  std::vector<T> download(const T* on_device, int64_t count) const {
    std::vector<T> values(count);
    if (count > 0) queue_->copy(values.data(), on_device, count * int64_t{sizeof(T)});
    return values;
  }

  /// A cleared Status on the device.
  std::shared_ptr<Status> make_status() const { return make_status(*queue_); }
  static std::shared_ptr<Status> make_status(Queue& queue);

  /// Waits for the queue and reads one object from its device.
  template <class T>
  static T read(Queue& queue, const T* on_device) {
    T value;
    queue.copy(&value, on_device, sizeof value);
    return value;
  }

  /// Notes how far the work is, and about how many seconds of it were just queued. It keeps the
  /// queue short enough for the caller to stop it, and may throw what their callback throws.
  void advance(double done, double queued_seconds = 0);

  /// From here on, `advance` counts from `first`, in steps of `step`.
  void count_progress_from(double first, double step = 1) {
    progress_first_ = first;
    progress_step_ = step;
  }

  /// Reports the end, and records the figures for `last_stats`.
  Stats finish();

 private:
  void checkpoint();

  Backend& backend_;
  Call* outer_ = nullptr;
  const CallOptions& options_;
  Traits traits_;
  std::shared_ptr<void> claim_;
  std::unique_ptr<Queue> queue_;
  Stats stats_;
  Stopwatch stopwatch_;
  int64_t total_;
  bool only_enqueues_;
  int64_t done_ = 0;
  double progress_first_ = 0;
  double progress_step_ = 1;
  double queued_seconds_ = 0;
  double reported_at_ = 0;
  bool is_finished_ = false;
};

}  // namespace nearmost
