// Which device runs a call, and what happens when a GPU that "auto" chose fails.
#include "runtime/choice.hpp"

#include <algorithm>
#include <atomic>

#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "runtime/devices.hpp"

namespace nearmost {
namespace {

// Rough costs. They only have to be right where the two devices are far apart.
constexpr double kGpuStartSeconds = 0.5;
constexpr double kGpuCallSeconds = 5e-4;
constexpr double kUploadBytesPerSecond = 1e10;
constexpr double kHostBytesPerSecond = 2e10;

std::atomic<bool> gpu_has_started{false};

/// The device expected to finish first. A small job never loads the driver.
Backend& quickest_for(const Job& job) {
  if (job.memory != Memory::host()) return backend_of(job.memory);
  Backend& cpu = backend_of(Memory::host());
  if (job.terms == 0) return cpu;  // bound by memory, and the host's is quicker than an upload
  const double cpu_seconds = job.terms / cpu.traits().sieve_rate + job.bytes / kHostBytesPerSecond;
  const double before_work =
      (gpu_has_started ? kGpuCallSeconds : kGpuStartSeconds) + job.bytes / kUploadBytesPerSecond;
  Backend* gpu = cpu_seconds > before_work ? first_gpu() : nullptr;
  return gpu != nullptr && before_work + job.terms / gpu->traits().sieve_rate < cpu_seconds ? *gpu
                                                                                            : cpu;
}

}  // namespace

Stats run_on_device(const CallOptions& options, const Job& job,
                    const std::function<void(Call&)>& work) {
  const auto run = [&](Backend& backend, const std::string& fallback) {
    Call call(backend, options, job.total, job.only_enqueues && !options.wait);
    call.stats().fallback = fallback;
    work(call);
    if (backend.memory() != Memory::host()) gpu_has_started = true;
    return call.finish();
  };
  if (!options.device.empty() && lower_case(options.device) != "auto") {
    return run(backend_named(options.device), "");
  }
  Backend& backend = quickest_for(job);
  if (backend.memory() == job.memory) return run(backend, "");
  try {
    return run(backend, "");
  } catch (const DeviceError& error) {
    const std::string reason =
        message(backend.name(), " failed, so the CPU was used: ", error.what());
    if (options.warn) options.warn(reason);
    return run(backend_of(Memory::host()), reason);
  }
}

}  // namespace nearmost
