// Which device runs a call, and what happens when a GPU that "auto" chose fails.
#include "runtime/choice.hpp"

namespace nearmost {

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
