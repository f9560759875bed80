// A device's memory pool, and arrays that stay on a device.
#include "nearmost/memory.hpp"

#include <algorithm>
#include <array>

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

Backend& home_for(const CallOptions& options, Memory memory) {
  Backend* asked = backend_asked_for(options, memory);
  if (asked != nullptr) return *asked;
  return memory != Memory::host() ? backend_of(memory) : backend_named("auto");
}

Array allocate(Call& call, const Shape& shape, DType dtype) {
  return {call.queue().allocate(bytes_of(shape, dtype), Use::kept), dtype, shape,
          call.backend().memory()};
}

}  // namespace

MemoryPolicy parse_memory_policy(std::string_view name) {
  return parse_name<MemoryPolicy>("policy", name, kPolicies);
}
std::string_view name_of(MemoryPolicy policy) {
  return kPolicies.at(static_cast<std::size_t>(policy));
}

DeviceMemory::DeviceMemory(std::string_view device) : pool_(&backend_named(device).pool()) {}

std::optional<int64_t> DeviceMemory::limit() const { return pool_->limit(); }
void DeviceMemory::set_limit(std::optional<int64_t> bytes) { pool_->set_limit(bytes); }
MemoryPolicy DeviceMemory::policy() const { return pool_->policy(); }
void DeviceMemory::set_policy(MemoryPolicy policy) { pool_->set_policy(policy); }
MemoryStats DeviceMemory::stats() const { return pool_->stats(); }
void DeviceMemory::trim() { pool_->trim(); }

Array empty(const Shape& shape, DType dtype, const CallOptions& options) {
  if (std::any_of(shape.begin(), shape.end(), [](int64_t length) { return length < 0; }))
    throw ValueError(message("shape is ", describe(shape), "; no length may be negative"));
  Call call(home_for(options, Memory::host()), options, 0);
  Array array = allocate(call, shape, dtype);
  call.queue().wait();  // so that any stream may use it
  return array;
}

Array asarray(const ArrayView& array, const CallOptions& options) {
  const Input input = input_of("array", array);
  Call call(home_for(options, array.memory), options, 1);
  Array copied = allocate(call, array.shape, array.dtype);
  copy_into(call, input, array.dtype, copied.data());
  call.stats().path = "copy";
  call.finish();
  return copied;
}

void copy(const OutputView& to, const ArrayView& from, const CallOptions& options) {
  if (to.shape != from.shape) {
    throw ValueError(message("to has shape ", describe(to.shape), " but from has shape ",
                             describe(from.shape), "; they must be equal"));
  }
  if (to.dtype != from.dtype) {
    throw TypeError(message("to holds ", name_of(to.dtype), " but from holds ", name_of(from.dtype),
                            "; they must be the same"));
  }
  if (to.size() == 0) return;
  if (!input_of("to", to).is_dense() && to.dtype != result_type(to.dtype)) {
    throw ValueError(message(
        "to is not contiguous, which only float32 and float64 may be; pass a contiguous array of ",
        name_of(to.dtype)));
  }
  const Input input = input_of("from", from);
  Call call(backend_of(to.memory), options, 1, to.memory == from.memory && !options.wait);
  Output output(call, to.shape, to.dtype, to.memory, to);
  const Resident aside =
      may_overlap(to, from) ? copy_of(call, input, from.dtype, Use::scratch) : Resident{};
  copy_into(call, aside.owner ? Input{"from", aside.matrix, to.memory} : input, from.dtype,
            output.data());
  output.deliver();
  call.stats().path = "copy";
  call.finish();
}

}  // namespace nearmost
