// Streams, which order work on a device, and events, which mark a place in one.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "nearmost/call.hpp"

namespace nearmost {

class Backend;
class Mark;

class Event {
 public:
  /// Whether the work before it has run.
  bool is_done() const;
  void synchronize() const;
  /// From an earlier event of the same device. It waits for both.
  double seconds_since(const Event& earlier) const;

 private:
  friend class Stream;
  Event(const Backend& backend, std::shared_ptr<Mark> mark)
      : backend_(&backend), mark_(std::move(mark)) {}

  const Backend* backend_;
  std::shared_ptr<Mark> mark_;
};

/// Its work may overlap that of other streams, and is in order with the device's default stream.
/// On the CPU all work has run when its call returns. Copies share one stream.
class Stream {
 public:
  explicit Stream(std::string_view device);

  std::string device() const;
  /// For CallOptions.
  CudaStream cuda() const;

  void synchronize() const;
  Event record() const;
  /// Later work on this stream waits for the event.
  void wait(const Event& event) const;

 private:
  Backend* backend_;
  std::shared_ptr<void> handle_;
};

/// Waits for all work on a device.
void synchronize(std::string_view device);

}  // namespace nearmost
