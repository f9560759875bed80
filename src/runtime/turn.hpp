// Long work that one thread does at a time, while those that wait can still be stopped.
#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "runtime/call.hpp"

namespace nearmost {

class Turns {
 public:
  class Turn {
   public:
    Turn(Call& call, Turns& turns);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    /// Whether this thread already had the turn: it is then within its own progress callback.
    bool is_nested() const { return is_nested_; }

   private:
    Turns& turns_;
    bool is_nested_ = false;
  };

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  std::thread::id holder_;
  pid_t process_ = 0;  ///< the holder's, or 0; in a forked child nobody holds it
};

/// A value on a device that is made when it is first needed.
template <class T>
class Lazy {
 public:
  /// Null if it has not been made.
  std::shared_ptr<const T> peek() const {
    const std::scoped_lock lock(mutex_);
    return value_;
  }

  template <class Make>
  std::shared_ptr<const T> get(Call& call, Make make) {
    if (auto value = peek()) return value;
    const Turns::Turn turn(call, turns_);
    if (auto value = peek()) return value;
    const auto made = std::make_shared<const T>(make());
    call.queue().wait();  // other threads have other streams
    const std::scoped_lock lock(mutex_);
    if (!value_) value_ = made;
    return value_;
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const T> value_;
  Turns turns_;
};

}  // namespace nearmost
