// One call on one device: its queue, its progress and its figures.
#include "runtime/call.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "nearmost/error.hpp"
#include "runtime/devices.hpp"
#include "runtime/turn.hpp"

namespace nearmost {
namespace {

// Shorter intervals stop a call sooner, and leave a GPU idle more often.
constexpr double kCheckpointSeconds = 0.05;

struct Record {
  Stats stats;
  std::function<double()> device_seconds;  ///< if the call did not wait, until it is first read
};

Record& last_record() {
  thread_local Record record;
  return record;
}

/// Devices past so many of a kind share their turns with earlier ones.
Turns& claims_on(Memory memory) {
  constexpr int kDevices = 16;
  constexpr int kKinds = static_cast<int>(Memory::Kind::webgpu) + 1;
  static auto* const claims = new std::array<std::array<Turns, kDevices>, kKinds>;
  return (*claims)[std::to_underlying(memory.kind)][memory.index % kDevices];
}

void set_compute_seconds(Stats& stats, double seconds) {
  stats.compute_seconds = std::max(seconds - stats.upload_seconds - stats.download_seconds, 0.0);
}

}  // namespace

const Stats& last_stats() {
  Record& record = last_record();
  if (record.device_seconds)
    set_compute_seconds(record.stats, std::exchange(record.device_seconds, {})());
  return record.stats;
}

Call::Call(Backend& backend, const CallOptions& options, int64_t total, bool only_enqueues)
    : backend_(backend),
      options_(options),
      traits_(backend.traits()),
      queue_(backend.open(options.stream, [this] { checkpoint(); })),
      total_(total),
      only_enqueues_(only_enqueues) {
  stats_.device = backend.name();
  stats_.variant = backend.variant();
  if (only_enqueues) queue_->start_clock();
}

Call::Call(Call& outer, Backend& backend) : Call(backend, outer.options_, 0) { outer_ = &outer; }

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

int64_t Call::claim_room() {
  if (outer_ != nullptr && &outer_->backend_.pool() == &backend_.pool())
    return outer_->claim_room();
  if (!claim_) claim_ = std::make_shared<Turns::Turn>(*this, claims_on(backend_.memory()));
  return backend_.pool().room();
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
  done_ = std::clamp(static_cast<int64_t>(progress_first_ + done * progress_step_), done_, total_);
  checkpoint();
}

void Call::checkpoint() {
  if (outer_ != nullptr) return outer_->checkpoint();
  if (!options_.progress || stopwatch_.seconds() < reported_at_ + kCheckpointSeconds) return;
  options_.progress(done_, total_);
  reported_at_ = stopwatch_.seconds();
}

Stats Call::finish() {
  if (!only_enqueues_) queue_->wait();
  const auto device_seconds = only_enqueues_ ? queue_->stop_clock() : nullptr;
  is_finished_ = true;
  set_compute_seconds(stats_, stopwatch_.seconds());
  if (options_.progress) options_.progress(total_, total_);
  last_record() = {stats_, device_seconds};
  return stats_;
}

}  // namespace nearmost
