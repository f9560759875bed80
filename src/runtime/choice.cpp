// Which device runs a call, and what happens when a GPU that "auto" chose fails.
#include "runtime/choice.hpp"

#include <atomic>
#include <cstdlib>
#include <set>

#include "backends/thread_pool.hpp"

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
  const std::lock_guard lock(mutex);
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

Backend* backend_asked_for(const CallOptions& options, Memory memory) {
  if (options.device.empty() && memory != Memory::host()) return nullptr;
  const std::string name = options.device.empty() ? default_device() : options.device;
  return is_auto(name) ? nullptr : &backend_named(name);
}

Backend& able_to_take(Backend& backend, const Cost& cost) {
  if (can_take(backend, cost)) return backend;
  throw DeviceError(backend.name() +
                    " has no float64; convert the arrays to float32, or use the CPU");
}

Stats run_on_device(const CallOptions& options, const Job& job,
                    const std::function<void(Call&)>& work) {
  const auto run = [&](Backend& backend, const std::string& fallback) {
    Call call(backend, options, job.total, job.only_enqueues && !options.wait);
    call.stats().fallback = fallback;
    work(call);
    return call.finish();
  };
  if (Backend* asked = backend_asked_for(options, job.memory))
    return run(able_to_take(*asked, job.cost), "");
  if (job.may_repeat) return with_fallback(options, quickest_for(job.cost, job.memory), run);
  Backend& there = backend_of(job.memory);
  return run(can_take(there, job.cost) ? there : backend_of(Memory::host()), "");
}

}  // namespace nearmost
