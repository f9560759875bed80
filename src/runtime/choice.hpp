// Which device runs a call, and what happens when a GPU that "auto" chose fails.
#pragma once

#include <functional>

#include "core/message.hpp"
#include "runtime/call.hpp"
#include "runtime/costs.hpp"
#include "runtime/devices.hpp"

namespace nearmost {

struct Job {
  Memory memory;  ///< where the arrays are; a GPU's if any is on one
  Cost cost{};
  int64_t total = 0;           ///< what progress counts up to
  bool only_enqueues = false;  ///< so that the call need not wait for the device
  /// False if it may overwrite its input. "auto" then runs it where the arrays are, and only once.
  bool may_repeat = true;
};

/// The device that the options name, or for host arrays the default one. Null for "auto".
Backend* backend_asked_for(const CallOptions& options, Memory memory);

/// Throws if it cannot.
Backend& able_to_take(Backend& backend, const Cost& cost);

/// Calls `run(backend, "")`, and if that GPU fails warns and calls `run(cpu, reason)`.
template <class Run>
auto with_fallback(const CallOptions& options, Backend& backend, const Run& run) {
  std::string reason;
  try {
    return run(backend, reason);
  } catch (const DeviceError& error) {
    if (backend.memory() == Memory::host()) throw;
    reason = message(backend.name(), " failed, so the CPU was used: ", error.what());
  }
  if (options.warn) options.warn(reason);
  return run(backend_of(Memory::host()), reason);
}

/// Runs `work` on the device that the options ask for, and returns the figures. Under "auto" it
/// may run twice: on a GPU that fails, and then on the CPU.
Stats run_on_device(const CallOptions& options, const Job& job,
                    const std::function<void(Call&)>& work);

}  // namespace nearmost
