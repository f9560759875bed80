// The default device of the process, and the device and threads that `Using` gives a scope.
#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <set>

#include "backends/thread_pool.hpp"
#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "runtime/devices.hpp"

namespace nearmost {
namespace {

struct OpenScope {
  const Using* owner;
  std::string device;
  int threads;
};

thread_local std::vector<OpenScope> open_scopes;
thread_local std::string thread_device;
// A name is never freed, so that a call reads it with no lock.
std::atomic<const std::string*> process_device = nullptr;

void apply_scopes() {
  thread_device.clear();
  thread_limit() = 0;
  for (const OpenScope& scope : open_scopes) {
    if (!scope.device.empty()) thread_device = scope.device;
    if (scope.threads > 0) thread_limit() = scope.threads;
  }
}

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
  const std::scoped_lock lock(mutex);
  process_device = name.empty() ? nullptr : &*names->insert(known).first;
}

Using::Using(std::string_view device, std::optional<int64_t> threads) {
  if (threads && *threads < 1)
    throw ValueError(message("threads is ", *threads, "; pass at least 1"));
  open_scopes.push_back({this, device.empty() ? "" : checked(device),
                         static_cast<int>(std::min<int64_t>(threads.value_or(0), INT32_MAX))});
  apply_scopes();
}

Using::~Using() {
  std::erase_if(open_scopes, [&](const OpenScope& scope) { return scope.owner == this; });
  apply_scopes();
}

}  // namespace nearmost
