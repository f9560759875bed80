// One call on one device: its queue, its progress and its figures.
#include "runtime/call.hpp"

#include <algorithm>
#include <cstddef>

#include "nearmost/error.hpp"
#include "runtime/devices.hpp"

namespace nearmost {
namespace {

// Shorter intervals stop a call sooner, and leave a GPU idle more often.
constexpr double kCheckpointSeconds = 0.05;

Stats& recorded_stats() {
  thread_local Stats stats;
  return stats;
}

}  // namespace

const Stats& last_stats() { return recorded_stats(); }

Call::Call(Backend& backend, const CallOptions& options, int64_t total)
    : backend_(backend),
      options_(options),
      traits_(backend.traits()),
      queue_(backend.open(options.stream, [this] { checkpoint(); })),
      total_(total) {
  stats_.device = backend.name();
  stats_.variant = backend.variant();
}

/// A call that is stopped must not leave kernels reading arrays that the caller then frees.
Call::~Call() {
  try {
    if (!is_finished_) queue_->wait();
  } catch (const DeviceError&) {
    // A failed device runs nothing more, and an exception is already on its way.
  }
}

std::unique_ptr<Queue> Call::open(Memory memory) {
  return backend_of(memory).open(options_.stream, [this] { checkpoint(); });
}

std::shared_ptr<Status> Call::make_status(Queue& queue) {
  auto status = std::static_pointer_cast<Status>(queue.allocate(sizeof(Status), Use::scratch));
  queue.fill(status.get(), 0, sizeof(Status));
  queue.fill(status.get(), 0xFF, offsetof(Status, rows_measured));
  return status;
}

void Call::advance(double done, double queued_seconds) {
  queued_seconds_ += queued_seconds;
  if (queued_seconds_ >= kCheckpointSeconds) {
    queue_->wait();
    queued_seconds_ = 0;
  }
  done_ = std::clamp(static_cast<int64_t>(done), done_, total_);
  checkpoint();
}

void Call::checkpoint() {
  if (!options_.progress || stopwatch_.seconds() < reported_at_ + kCheckpointSeconds) return;
  options_.progress(done_, total_);
  reported_at_ = stopwatch_.seconds();
}

Stats Call::finish() {
  queue_->wait();
  is_finished_ = true;
  stats_.compute_seconds = stopwatch_.seconds() - stats_.upload_seconds - stats_.download_seconds;
  if (options_.progress) options_.progress(total_, total_);
  return recorded_stats() = stats_;
}

}  // namespace nearmost
