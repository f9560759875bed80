// Streams and events.
#include "nearmost/stream.hpp"

#include "core/message.hpp"
#include "runtime/devices.hpp"

namespace nearmost {

bool Event::is_done() const { return mark_->is_done(); }
void Event::synchronize() const { mark_->wait(); }

double Event::seconds_since(const Event& earlier) const {
  if (earlier.backend_->memory() != backend_->memory()) {
    throw ValueError(message("earlier is an event of ", earlier.backend_->name(),
                             " but this is one of ", backend_->name(), "; their clocks differ"));
  }
  earlier.synchronize();
  synchronize();
  return mark_->seconds_since(*earlier.mark_);
}

Stream::Stream(std::string_view device)
    : backend_(&backend_named(device)), handle_(backend_->make_stream()) {}

std::string Stream::device() const { return backend_->name(); }
CudaStream Stream::cuda() const { return {handle_.get(), backend_->memory().index}; }
void Stream::synchronize() const { backend_->open(cuda(), {})->wait(); }
Event Stream::record() const { return {*backend_, backend_->open(cuda(), {})->mark()}; }

void Stream::wait(const Event& event) const {
  if (event.backend_->memory() != backend_->memory()) return event.synchronize();
  backend_->open(cuda(), {})->wait_for(*event.mark_);
}

void synchronize(std::string_view device) { backend_named(device).synchronize(); }

}  // namespace nearmost
