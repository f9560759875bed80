// A device's memory pool, and arrays that stay on a device.
#include "nearmost/memory.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/element.hpp"
#include "core/names.hpp"
#include "runtime/choice.hpp"
#include "runtime/devices.hpp"
#include "runtime/output.hpp"
#include "runtime/staging.hpp"

namespace nearmost {
namespace {

constexpr auto kPolicies =
    std::to_array<std::string_view>({"adaptive", "conservative", "aggressive"});

/// Calls `make` for the device that an array should be on.
Array make_at_home(const CallOptions& options, Memory memory,
                   const std::function<Array(Backend&, const std::string& fallback)>& make) {
  if (Backend* asked = backend_asked_for(options, memory)) return make(*asked, "");
  return with_fallback(options,
                       memory != Memory::host() ? backend_of(memory) : backend_named("auto"), make);
}

}  // namespace

MemoryPolicy parse_memory_policy(std::string_view name) {
  return parse_name<MemoryPolicy>("policy", name, kPolicies);
}
std::string_view name_of(MemoryPolicy policy) { return kPolicies.at(std::to_underlying(policy)); }

DeviceMemory::DeviceMemory(std::string_view device) : pool_(&backend_named(device).pool()) {}

std::optional<int64_t> DeviceMemory::limit() const { return pool_->limit(); }
void DeviceMemory::set_limit(std::optional<int64_t> bytes) { pool_->set_limit(bytes); }
MemoryPolicy DeviceMemory::policy() const { return pool_->policy(); }
void DeviceMemory::set_policy(MemoryPolicy policy) { pool_->set_policy(policy); }
MemoryStats DeviceMemory::stats() const { return pool_->stats(); }
void DeviceMemory::trim() { pool_->trim(); }

Array empty(const Shape& shape, DType dtype, const CallOptions& options) {
  if (std::ranges::any_of(shape, [](int64_t length) { return length < 0; }))
    throw ValueError(message("shape is ", describe(shape), "; no length may be negative"));
  return make_at_home(options, Memory::host(),
                      [&](Backend& backend, const std::string& /*fallback*/) {
                        const std::unique_ptr<Queue> queue = backend.open(options.stream, {});
                        Array array(queue->allocate(bytes_of(shape, dtype), Use::kept), dtype,
                                    shape, backend.memory());
                        if (options.wait) queue->wait();
                        return array;
                      });
}

Array asarray(const ArrayView& array, const CallOptions& options) {
  const Input input = input_of("array", array);
  return make_at_home(options, array.memory, [&](Backend& backend, const std::string& fallback) {
    Call call(backend, options, 1);
    Array copied(copy_of(call, input, array.dtype, Use::kept).owner, array.dtype, array.shape,
                 backend.memory());
    call.stats().path = "copy";
    call.stats().fallback = fallback;
    call.finish();
    return copied;
  });
}

void copy(const OutputView& to, const ArrayView& from, const CallOptions& options) {
  if (to.shape != from.shape) {
    throw ValueError(message("to has shape ", describe(to.shape), " but source has shape ",
                             describe(from.shape), "; they must be equal"));
  }
  if (to.dtype != from.dtype) {
    throw TypeError(message("to holds ", name_of(to.dtype), " but source holds ",
                            name_of(from.dtype), "; they must be the same"));
  }
  if (to.size() == 0) return;
  if (!input_of("to", to).is_dense() && to.dtype != result_type(to.dtype)) {
    throw ValueError(message(
        "to is not contiguous, which only float32 and float64 may be; pass a contiguous array of ",
        name_of(to.dtype)));
  }
  const Input input = input_of("source", from);
  Call call(backend_of(to.memory), options, 1, to.memory == from.memory && !options.wait);
  Output output(call, to.shape, to.dtype, to.memory, to);
  const Resident aside =
      may_overlap(to, from) ? copy_of(call, input, from.dtype, Use::scratch) : Resident{};
  copy_into(call, aside.owner ? Input{"source", aside.matrix, to.memory} : input, from.dtype,
            output.data());
  output.deliver();
  call.stats().path = "copy";
  call.finish();
}

}  // namespace nearmost
