// The list of devices, and their names.
#include "runtime/devices.hpp"

#include <string>

#include "core/message.hpp"
#include "nearmost/error.hpp"

namespace nearmost {
namespace {

// Each is searched for once, when first needed, and outlives every index.
const Discovery& cpus() {
  static const auto* found = new Discovery(discover_cpu());
  return *found;
}

const Discovery& gpus() {
  static const auto* found = new Discovery(discover_cuda());
  return *found;
}

std::string join(const std::vector<std::string>& names) {
  std::string text;
  for (const auto& name : names) text += (text.empty() ? "" : ", ") + name;
  return text;
}

std::vector<std::string> variants_of(const std::string& name) {
  std::vector<std::string> variants;
  for (const auto& backend : (name == "cpu" ? cpus() : gpus()).backends) {
    if (backend->name() == name) variants.push_back(backend->variant());
  }
  return variants;
}

/// One back end for each device: its default variant.
std::vector<Backend*> defaults_of(const Discovery& found) {
  std::vector<Backend*> backends;
  for (const auto& backend : found.backends) {
    if (backends.empty() || backends.back()->name() != backend->name())
      backends.push_back(backend.get());
  }
  return backends;
}

DeviceInfo describe(const Backend& backend) {
  DeviceInfo info = backend.info();
  info.variants = variants_of(info.name);
  return info;
}

[[noreturn]] void refuse(std::string_view asked, const std::string& name, const Discovery& found) {
  const std::string start = message("device '", asked, "' is not available: ");
  if (found.backends.empty()) throw DeviceError(start + found.why_none);
  if (const auto variants = variants_of(name); !variants.empty()) {
    throw DeviceError(message(start, "the variants of ", name, " here are ", join(variants)));
  }
  std::vector<std::string> names;
  for (const Backend* backend : defaults_of(found)) names.push_back(backend->name());
  throw DeviceError(message(start, "the GPUs here are ", join(names)));
}

}  // namespace

Backend& backend_named(std::string_view name) {
  const std::string lower = lower_case(name);
  const auto slash = lower.find('/');
  const std::string base = lower.substr(0, slash);
  const std::string variant = slash == std::string::npos ? "" : lower.substr(slash + 1);
  const bool is_any_gpu = base == "gpu" || base == "cuda";
  if (base != "cpu" && !is_any_gpu && !base.starts_with("cuda:")) {
    throw ValueError(message("device '", name, "' is unknown; use cpu, gpu, cuda or cuda:N"));
  }

  const Discovery& found = base == "cpu" ? cpus() : gpus();
  const std::string wanted =
      is_any_gpu && !found.backends.empty() ? found.backends.front()->name() : base;
  for (const auto& backend : found.backends) {
    if (backend->name() == wanted && (variant.empty() || backend->variant() == variant))
      return *backend;
  }
  refuse(name, wanted, found);
}

Backend& backend_of(Memory memory) {
  if (memory == Memory::host()) return *cpus().backends.front();
  return backend_named("cuda:" + std::to_string(memory.index));
}

Backend* first_gpu() { return gpus().backends.empty() ? nullptr : gpus().backends.front().get(); }

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> infos{describe(backend_of(Memory::host()))};
  for (const Backend* backend : defaults_of(gpus())) {
    try {
      infos.push_back(describe(*backend));
    } catch (const DeviceError&) {
      // It cannot be started: another process holds it, or this one was forked after using it.
      // Naming it gives the driver's reason.
    }
  }
  return infos;
}

std::vector<AbsentBackend> absent_backends() {
  if (gpus().backends.empty()) return {{"cuda", gpus().why_none}};
  return {};
}

DeviceInfo device(std::string_view name) { return describe(backend_named(name)); }

}  // namespace nearmost
