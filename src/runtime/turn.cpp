// Long work that one thread does at a time, while those that wait can still be stopped.
#include "runtime/turn.hpp"

#include <unistd.h>

namespace nearmost {

Turns::Turn::Turn(Call& call, Turns& turns) : turns_(turns) {
  const pid_t process = getpid();
  const auto is_free = [&] { return turns.process_ != process; };
  std::unique_lock lock(turns.mutex_);
  is_nested_ = !is_free() && turns.holder_ == std::this_thread::get_id();
  while (!is_nested_ && !turns.ended_.wait_for(lock, std::chrono::milliseconds(50), is_free)) {
    lock.unlock();
    call.advance(0);
    lock.lock();
  }
  turns.process_ = process;
  turns.holder_ = std::this_thread::get_id();
}

Turns::Turn::~Turn() {
  if (is_nested_) return;
  const std::scoped_lock lock(turns_.mutex_);
  turns_.process_ = 0;
  turns_.ended_.notify_one();
}

}  // namespace nearmost
