// Which device runs a call, and what happens when a GPU that "auto" chose fails.
#include "runtime/choice.hpp"

#include <atomic>
#include <cstdlib>
#include <set>

#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "runtime/devices.hpp"

namespace nearmost {
namespace {

thread_local std::string thread_device;
// A name is never freed, so that a call reads it with no lock.
std::atomic<const std::string*> process_device = nullptr;

bool is_auto(std::string_view name) { return lower_case(name) == "auto"; }

/// "auto", or a name that is known to select a device.
std::string checked(std::string_view name) {
  if (!is_auto(name)) backend_named(name);
  return lower_case(name);
}

}  // namespace

std::string default_device() {
  if (!thread_device.empty()) return thread_device;
  if (const std::string* name = process_device) return *name;
  const char* setting = std::getenv("NEARMOST_DEVICE");  // NOLINT(concurrency-mt-unsafe)
  if (setting == nullptr || *setting == '\0') return "auto";
  try {
    return checked(setting);
  } catch (const ValueError& error) {
    throw ValueError(message("NEARMOST_DEVICE is wrong: ", error.what()));
  } catch (const DeviceError& error) {
    throw DeviceError(message("NEARMOST_DEVICE is set: ", error.what()));
  }
}

void set_default_device(std::string_view name) {
  static std::mutex mutex;
  static auto* const names = new std::set<std::string>;
  const std::string known = name.empty() ? "" : checked(name);
  const std::lock_guard lock(mutex);
  process_device = name.empty() ? nullptr : &*names->insert(known).first;
}

Using::Using(std::string_view device, std::optional<int64_t> threads)
    : device_before_(thread_device), threads_before_(thread_limit()) {
  if (threads && *threads < 1)
    throw ValueError(message("threads is ", *threads, "; pass at least 1"));
  if (!device.empty()) thread_device = checked(device);
  if (threads) thread_limit() = static_cast<int>(std::min<int64_t>(*threads, INT32_MAX));
}

Using::~Using() {
  thread_device = std::move(device_before_);
  thread_limit() = threads_before_;
}

Backend* backend_asked_for(const CallOptions& options, Memory memory) {
  if (options.device.empty() && memory != Memory::host()) return nullptr;
  const std::string name = options.device.empty() ? default_device() : options.device;
  return is_auto(name) ? nullptr : &backend_named(name);
}

Stats run_on_device(const CallOptions& options, const Job& job,
                    const std::function<void(Call&)>& work) {
  const auto run = [&](Backend& backend, const std::string& fallback) {
    Call call(backend, options, job.total, job.only_enqueues && !options.wait);
    call.stats().fallback = fallback;
    work(call);
    return call.finish();
  };
  if (Backend* asked = backend_asked_for(options, job.memory)) return run(*asked, "");
  Backend& backend = job.may_repeat ? quickest_for(job.cost, job.memory) : backend_of(job.memory);
  if (!job.may_repeat || backend.memory() == Memory::host()) return run(backend, "");
  std::string reason;
  try {
    return run(backend, "");
  } catch (const DeviceError& error) {
    reason = message(backend.name(), " failed, so the CPU was used: ", error.what());
  }
  if (options.warn) options.warn(reason);
  return run(backend_of(Memory::host()), reason);
}

}  // namespace nearmost
