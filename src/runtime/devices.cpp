// The list of devices, and their names.
#include "runtime/devices.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <string>
#include <utility>

#include "core/message.hpp"
#include "core/names.hpp"
#include "nearmost/error.hpp"

namespace nearmost {
namespace {

/// One back end's devices. They are searched for once, when first needed, and outlive every index.
class Family {
 public:
  constexpr Family(Memory::Kind kind, Discovery (*discover)()) : kind_(kind), discover_(discover) {}

  std::string_view name() const { return name_of(kind_); }
  bool is_searched() const { return found_ != nullptr; }
  const Discovery* replace(const Discovery* found) { return found_.exchange(found); }

  const Discovery& found() {
    if (!is_searched()) std::call_once(once_, [this] { found_ = new Discovery(discover_()); });
    return *found_;
  }

  /// Each device's default variant.
  std::vector<Backend*> devices() {
    std::vector<Backend*> backends;
    for (const auto& backend : found().backends) {
      if (backends.empty() || backends.back()->memory() != backend->memory())
        backends.push_back(backend.get());
    }
    return backends;
  }

 private:
  Memory::Kind kind_;
  Discovery (*discover_)();
  std::once_flag once_;
  std::atomic<const Discovery*> found_ = nullptr;
};

/// In the order of Memory::Kind.
constinit Family families[] = {{Memory::Kind::host, discover_cpu},
                               {Memory::Kind::cuda, discover_cuda},
                               {Memory::Kind::opencl, discover_opencl},
                               {Memory::Kind::webgpu, discover_webgpu}};
constexpr std::span<Family> kGpuFamilies = std::span(families).subspan(1);

/// A way to reach a GPU, which a name may ask for.
struct Route {
  std::string_view name;
  Memory::Kind through;
  std::string_view needs;
};

constexpr auto kRoutes = std::to_array<Route>(
    {{"vulkan", Memory::Kind::webgpu, "a Vulkan driver"},
     {"metal", Memory::Kind::webgpu, "Metal, which only macOS has"},
     {"direct3d12", Memory::Kind::webgpu, "Direct3D 12, which only Windows has"},
     {"rocm", Memory::Kind::opencl, "an AMD GPU with ROCm's OpenCL driver"},
     {"oneapi", Memory::Kind::opencl, "an Intel device with oneAPI's OpenCL driver"}});

Family& family_of(Memory::Kind kind) { return families[std::to_underlying(kind)]; }

template <class Name>
std::string join(const std::vector<Backend*>& backends, Name name) {
  std::string text;
  for (const Backend* each : backends) text += (text.empty() ? "" : ", ") + (each->*name)();
  return text;
}

std::vector<Backend*> variants_of(const Backend& device) {
  std::vector<Backend*> variants;
  for (const auto& backend : family_of(device.memory().kind).found().backends) {
    if (backend->memory() == device.memory()) variants.push_back(backend.get());
  }
  return variants;
}

DeviceInfo describe(const Backend& backend) {
  DeviceInfo info = backend.info();
  for (const Backend* each : variants_of(backend)) info.variants.push_back(each->variant());
  return info;
}

/// Higher is better. A software GPU comes after every other device.
std::tuple<bool, bool, double> merit_of(const Backend& backend, Preference prefer) {
  const Rates rates = backend.rates();
  const Work& each = rates.together;
  // Another back end may claim more of the same GPU than its maker's own does.
  const bool is_favoured =
      prefer == Preference::low_power
          ? rates.is_integrated
          : backend.memory().kind == Memory::Kind::cuda && prefer == Preference::most_memory;
  const std::array merits{1 / each.sieved, static_cast<double>(backend.traits().total_bytes),
                          1 / each.multiplied, each.multiplied};
  return {!rates.is_software, is_favoured, merits.at(static_cast<std::size_t>(prefer))};
}

std::vector<Backend*> all_gpus() {
  std::vector<Backend*> all;
  for (Family& family : kGpuFamilies) {
    for (Backend* backend : family.devices()) all.push_back(backend);
  }
  return all;
}

std::string why_no_gpu() {
  std::string text;
  for (Family& family : kGpuFamilies) {
    const std::string software = join(family.devices(), &Backend::name);
    text += (text.empty() ? "" : "; ") +
            (software.empty() ? family.found().why_none : software + " runs on the CPU");
  }
  return text;
}

std::vector<Backend*> devices_on(const Route& route, const std::string& refusal) {
  Family& family = family_of(route.through);
  std::vector<Backend*> found = family.devices();
  const std::string reason =
      found.empty() ? family.found().why_none : "no device here is reached so";
  std::erase_if(found, [&](const Backend* each) { return each->route() != route.name; });
  if (found.empty()) throw DeviceError(message(refusal, reason, "; it needs ", route.needs));
  return found;
}

/// The devices that a name, with no variant, stands for.
std::vector<Backend*> candidates_for(std::string_view asked, const std::string& name,
                                     Preference prefer) {
  Backend* cpu = &backend_of(Memory::host());
  if (name == "cpu") return {cpu};
  const std::string refusal = message("device '", asked, "' is not available: ");
  if (name == "gpu" || name == "auto") {
    std::vector<Backend*> found = prefer == Preference::fastest ? gpus() : all_gpus();
    std::erase_if(found, [](const Backend* each) { return each->rates().is_software; });
    if (name == "auto") found.insert(found.begin(), cpu);
    if (found.empty()) throw DeviceError(refusal + why_no_gpu());
    return found;
  }
  for (const Route& route : kRoutes) {
    if (route.name == name) return devices_on(route, refusal);
  }
  for (Family& family : kGpuFamilies) {
    if (family.name() != name.substr(0, name.find(':'))) continue;
    std::vector<Backend*> found = family.devices();
    if (found.empty()) throw DeviceError(refusal + family.found().why_none);
    if (family.name() == name) return found;
    for (Backend* backend : found) {
      if (backend->name() == name) return {backend};
    }
    throw DeviceError(message(refusal, "the GPUs here are ", join(found, &Backend::name)));
  }
  throw ValueError(message("device '", asked,
                           "' is unknown; use auto, cpu, gpu, a back end (cuda, opencl, webgpu), a "
                           "device such as cuda:0, or vulkan, metal, rocm or oneapi"));
}

}  // namespace

Preference parse_preference(std::string_view name) {
  return parse_name<Preference>("prefer", name,
                                std::array{"fastest", "most_memory", "most_compute", "low_power"});
}

bool is_auto(std::string_view name) { return lower_case(name) == "auto"; }

Backend& backend_named(std::string_view name, Preference prefer) {
  const std::string lower = lower_case(name);
  const auto slash = lower.find('/');
  const std::vector<Backend*> candidates = candidates_for(name, lower.substr(0, slash), prefer);
  Backend& best = **std::ranges::max_element(candidates, [&](Backend* a, Backend* b) {
    return merit_of(*a, prefer) < merit_of(*b, prefer);
  });
  if (slash == std::string::npos) return best;
  const std::vector<Backend*> variants = variants_of(best);
  for (Backend* backend : variants) {
    if (backend->variant() == lower.substr(slash + 1)) return *backend;
  }
  throw DeviceError(message("device '", name, "' is not available: the variants of ", best.name(),
                            " here are ", join(variants, &Backend::variant)));
}

Backend& backend_of(Memory memory) {
  for (const auto& backend : family_of(memory.kind).found().backends) {
    if (backend->memory() == memory) return *backend;
  }
  return backend_named(name_of(memory));
}

std::vector<Backend*> gpus() {
  const std::vector<Backend*> native = family_of(Memory::Kind::cuda).devices();
  return native.empty() ? all_gpus() : native;
}

std::vector<Backend*> gpus_found_so_far() {
  for (Family& family : kGpuFamilies) {
    if (!family.is_searched()) return {};
    if (family.name() == "cuda" && !family.devices().empty()) break;
  }
  return gpus();
}

StandInGpus::StandInGpus(const Discovery& found) {
  static const Discovery none{{}, "it is left out of this test"};
  for (Family& family : kGpuFamilies)
    before_.push_back(family.replace(family.name() == "cuda" ? &found : &none));
}

StandInGpus::~StandInGpus() {
  for (std::size_t i = 0; i < before_.size(); ++i) kGpuFamilies[i].replace(before_[i]);
}

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> infos{describe(backend_of(Memory::host()))};
  for (const Backend* backend : all_gpus()) {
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
  std::vector<AbsentBackend> absent;
  for (Family& family : kGpuFamilies) {
    if (family.devices().empty())
      absent.push_back({std::string(family.name()), family.found().why_none});
  }
  return absent;
}

DeviceInfo device(std::string_view name, Preference prefer) {
  return describe(backend_named(name, prefer));
}

}  // namespace nearmost
