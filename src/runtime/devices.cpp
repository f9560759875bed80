// The list of devices, and their names.
#include "runtime/devices.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <string>

#include "core/message.hpp"
#include "core/names.hpp"
#include "nearmost/error.hpp"

namespace nearmost {
namespace {

/// Other ways to reach a GPU, which a name may ask for.
constexpr auto kUnbuilt =
    std::to_array<std::string_view>({"opencl", "webgpu", "vulkan", "metal", "rocm", "oneapi"});

std::atomic<const Discovery*> found_gpus = nullptr;

// Each is searched for once, when first needed, and outlives every index.
const Discovery& all_cpus() {
  static const auto* found = new Discovery(discover_cpu());
  return *found;
}

const Discovery& all_gpus() {
  if (const Discovery* known = found_gpus) return *known;
  static const auto* found = new Discovery(discover_cuda());
  found_gpus = found;
  return *found;
}

std::string join(const std::vector<std::string>& names) {
  std::string text;
  for (const auto& name : names) text += (text.empty() ? "" : ", ") + name;
  return text;
}

std::vector<Backend*> variants_of(const std::string& name) {
  std::vector<Backend*> variants;
  for (const auto& backend : (name == "cpu" ? all_cpus() : all_gpus()).backends) {
    if (backend->name() == name) variants.push_back(backend.get());
  }
  return variants;
}

DeviceInfo describe(const Backend& backend) {
  DeviceInfo info = backend.info();
  for (const Backend* each : variants_of(info.name)) info.variants.push_back(each->variant());
  return info;
}

/// Higher is better. A software GPU comes after every other device.
std::pair<bool, double> merit_of(const Backend& backend, Preference prefer) {
  const Rates rates = backend.rates();
  const Work& each = rates.together;
  const Traits traits = backend.traits();
  const std::array merits{1 / each.sieved, static_cast<double>(traits.total_bytes),
                          1 / each.multiplied, each.multiplied};
  return {!rates.is_software, merits.at(static_cast<std::size_t>(prefer))};
}

/// The devices that a name, with no variant, stands for.
std::vector<Backend*> candidates_for(std::string_view asked, const std::string& name) {
  Backend* cpu = all_cpus().backends.front().get();
  if (name == "cpu") return {cpu};
  const std::string family = name.substr(0, name.find(':'));
  const std::string start = message("device '", asked, "' is not available: ");
  if (std::find(kUnbuilt.begin(), kUnbuilt.end(), family) != kUnbuilt.end())
    throw DeviceError(message(start, "nearmost was built with no back end for ", family));
  if (name != "gpu" && name != "auto" && family != "cuda")
    throw ValueError(
        message("device '", asked, "' is unknown; use auto, cpu, gpu, cuda or cuda:N"));

  std::vector<Backend*> found = gpus();
  if (name == "auto") found.insert(found.begin(), cpu);
  if (found.empty()) throw DeviceError(start + all_gpus().why_none);
  if (family == name) return found;
  std::vector<std::string> names;
  for (Backend* backend : found) {
    if (names.emplace_back(backend->name()) == name) return {backend};
  }
  throw DeviceError(message(start, "the GPUs here are ", join(names)));
}

}  // namespace

Preference parse_preference(std::string_view name) {
  return parse_name<Preference>("prefer", name,
                                std::array{"fastest", "most_memory", "most_compute", "low_power"});
}

Backend& backend_named(std::string_view name, Preference prefer) {
  const std::string lower = lower_case(name);
  const auto slash = lower.find('/');
  const std::vector<Backend*> candidates = candidates_for(name, lower.substr(0, slash));
  Backend& best = **std::max_element(
      candidates.begin(), candidates.end(),
      [&](Backend* a, Backend* b) { return merit_of(*a, prefer) < merit_of(*b, prefer); });
  if (slash == std::string::npos) return best;
  std::vector<std::string> variants;
  for (Backend* backend : variants_of(best.name())) {
    if (variants.emplace_back(backend->variant()) == lower.substr(slash + 1)) return *backend;
  }
  throw DeviceError(message("device '", name, "' is not available: the variants of ", best.name(),
                            " here are ", join(variants)));
}

Backend& backend_of(Memory memory) {
  if (memory == Memory::host()) return *all_cpus().backends.front();
  for (const auto& backend : all_gpus().backends) {
    if (backend->memory() == memory) return *backend;
  }
  return backend_named("cuda:" + std::to_string(memory.index));
}

std::vector<Backend*> gpus() {
  std::vector<Backend*> backends;
  for (const auto& backend : all_gpus().backends) {
    if (backends.empty() || backends.back()->memory() != backend->memory())
      backends.push_back(backend.get());
  }
  return backends;
}

std::vector<Backend*> gpus_found_so_far() {
  return found_gpus != nullptr ? gpus() : std::vector<Backend*>();
}

StandInGpus::StandInGpus(const Discovery& found) : before_(found_gpus.exchange(&found)) {}
StandInGpus::~StandInGpus() { found_gpus = before_; }

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> infos{describe(backend_of(Memory::host()))};
  for (const Backend* backend : gpus()) {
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
  if (all_gpus().backends.empty()) return {{"cuda", all_gpus().why_none}};
  return {};
}

DeviceInfo device(std::string_view name, Preference prefer) {
  return describe(backend_named(name, prefer));
}

}  // namespace nearmost
