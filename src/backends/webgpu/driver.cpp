// WebGPU devices: finding and describing them, and running translated kernels on them.
#include <unistd.h>

#include <bit>
#include <chrono>
#include <filesystem>
#include <thread>

#include "backends/webgpu/language.hpp"
#include "backends/webgpu/user_kernel.hpp"

namespace nearmost {
namespace webgpu {
namespace {

using portable::Hardware;
using portable::Page;

/// The release whose headers this is written to. Others lay their structures out differently.
constexpr uint32_t kRelease = 29;
constexpr auto kInt64 = static_cast<WGPUFeatureName>(WGPUNativeFeature_ShaderInt64);
constexpr auto kFloat64 = static_cast<WGPUFeatureName>(WGPUNativeFeature_ShaderF64);

struct Adapter {
  explicit Adapter(WGPUAdapter found) : handle(found) { WGPU(AdapterGetLimits)(handle, &limits); }

  bool has(WGPUFeatureName feature) const { return WGPU(AdapterHasFeature)(handle, feature) != 0; }

  WGPUAdapter handle;
  WGPULimits limits{};
};

/// WebGPU tells neither a device's size nor its memory, so the rates are those of its class, and
/// the memory is the host's.
Hardware describe(const Adapter& adapter) {
  // llvmpipe allows 65,535, and those of a kernel's own short loops are not counted.
  constexpr int64_t kLlvmpipeTurns = 48'000;
  WGPUAdapterInfo facts{};
  WGPU(AdapterGetInfo)(adapter.handle, &facts);
  Hardware hardware;
  hardware.route = facts.backendType == WGPUBackendType_Vulkan
                       ? "vulkan"
                       : (facts.backendType == WGPUBackendType_Metal ? "metal" : "direct3d12");
  hardware.is_software = facts.adapterType == WGPUAdapterType_CPU;
  hardware.is_integrated = facts.adapterType == WGPUAdapterType_IntegratedGPU;
  hardware.has_float64 = adapter.has(kFloat64);
  hardware.has_byte_products = !hardware.is_software && hardware.route != "metal";
  DeviceInfo& info = hardware.info;
  info.backend = "webgpu";
  info.vendor = text_of(facts.vendor);
  info.model = text_of(facts.device);
  info.driver = message(hardware.route, " ", text_of(facts.description));
  info.compute_units =
      hardware.is_software ? static_cast<int>(std::thread::hardware_concurrency()) : 1;
  info.total_memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  WGPU(AdapterInfoFreeMembers)(facts);

  const WGPULimits& limits = adapter.limits;
  hardware.multiply_rate =
      hardware.is_software ? 5e8 * info.compute_units : (hardware.is_integrated ? 5e11 : 6e12);
  hardware.page_bits = std::min<int>(
      std::bit_width(std::min(limits.maxStorageBufferBindingSize, limits.maxBufferSize)) - 1, 32);
  hardware.most_buffers =
      static_cast<int>(std::min({limits.maxStorageBuffersPerShaderStage,
                                 limits.maxBindingsPerBindGroup - 2, uint32_t{1000}}));
  if (info.model.starts_with("llvmpipe")) hardware.most_turns = kLlvmpipeTurns;
  return hardware;
}

std::string why_unusable(const Adapter& adapter, const Hardware& hardware) {
  constexpr int kFewestBuffers = 24;
  if (!adapter.has(kInt64)) return hardware.info.model + " has no 64-bit integers";
  if (hardware.most_buffers < kFewestBuffers) {
    return message(hardware.info.model, " gives a kernel ", hardware.most_buffers,
                   " buffers; nearmost needs ", kFewestBuffers);
  }
  return portable::why_too_small(hardware.info.model,
                                 adapter.limits.maxComputeInvocationsPerWorkgroup,
                                 adapter.limits.maxComputeWorkgroupStorageSize);
}

/// Where the device has no clock, it waits and reads the host's.
class Stamp final : public Mark {
 public:
  Stamp(Session& session, bool has_clock)
      : session_(session), stamp_(has_clock ? std::optional(session.stamp()) : std::nullopt) {
    if (has_clock) return;
    wait();
    seconds_ =
        std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  }

  bool is_done() const override { return session_.is_done(submission()); }
  void wait() const override { session_.wait_for(submission()); }

  double seconds_since(const Mark& earlier) const override {
    return seconds() - static_cast<const Stamp&>(earlier).seconds();
  }

 private:
  /// The one that it is part of, or a later one.
  uint64_t submission() const {
    return *(submission_ = submission_ ? submission_ : session_.submit());
  }
  double seconds() const {
    return *(seconds_ = seconds_ ? seconds_ : session_.seconds_at(*stamp_));
  }

  Session& session_;
  std::optional<uint64_t> stamp_;
  mutable std::optional<uint64_t> submission_;
  mutable std::optional<double> seconds_;
};

class WebGpuDriver final : public portable::Driver {
 public:
  WebGpuDriver(const Adapter& adapter, Hardware hardware)
      : adapter_(adapter),
        hardware_(std::move(hardware)),
        language_(hardware_.most_turns ? hardware_.most_buffers : 0,
                  hardware_.info.driver.contains("Mesa")) {}

  const Hardware& hardware() const override { return hardware_; }
  const translator::Language& language() const override { return language_; }

  void start() override {
    std::vector features{kInt64, kFloat64, WGPUFeatureName_TimestampQuery,
                         WGPUFeatureName_ShaderF16};
    std::erase_if(features, [&](WGPUFeatureName feature) { return !adapter_.has(feature); });
    session_ = std::make_unique<Session>(adapter_.handle, adapter_.limits, features);
    if (hardware_.most_turns) flag_ = session_->allocate(sizeof(uint32_t));
  }

  Page allocate(int64_t bytes) override { return session_->allocate(bytes); }
  void release(Page page) override { session_->release(static_cast<WGPUBuffer>(page)); }

  void write(Page page, int64_t offset, const void* from, int64_t bytes) override {
    session_->write(static_cast<WGPUBuffer>(page), offset, from, bytes);
  }

  void read(Page page, int64_t offset, void* to, int64_t bytes) override {
    session_->read(static_cast<WGPUBuffer>(page), offset, to, bytes);
  }

  std::shared_ptr<void> build(const std::string& source,
                              std::span<const translator::Binding> bindings) override {
    std::vector<Socket> sockets{{0, WGPUBufferBindingType_Uniform}};
    for (const translator::Binding& each : bindings) {
      if (each.region->space != translator::Space::device) continue;
      sockets.emplace_back(sockets.size(), each.may_change ? WGPUBufferBindingType_Storage
                                                           : WGPUBufferBindingType_ReadOnlyStorage);
    }
    if (language_.checks_loops(std::ssize(sockets) - 1))
      sockets.emplace_back(sockets.size(), WGPUBufferBindingType_Storage);
    try {
      return std::make_shared<Pipeline>(session_->build(source, "run", sockets));
    } catch (const CompileError& error) {
      throw DeviceError(message(hardware_.info.model, " cannot build nearmost's ", error.what()));
    }
  }

  void dispatch(void* program, std::span<const Page> pages, std::span<const uint32_t> words,
                int64_t groups, int /*threads*/) override {
    session_->make_room(1, static_cast<int64_t>(words.size_bytes()));
    std::vector entries{session_->uniform(0, std::as_bytes(words))};
    for (Page page : pages) entries.push_back(Session::storage(entries.size(), page));
    if (language_.checks_loops(std::ssize(pages))) {
      entries.push_back(Session::storage(entries.size(), flag_));
      has_unchecked_loops_ = true;
    }
    const int64_t lines = divide_up(groups, adapter_.limits.maxComputeWorkgroupsPerDimension);
    session_->dispatch(*static_cast<Pipeline*>(program), entries,
                       {divide_up(groups, lines), lines, 1});
  }

  std::shared_ptr<portable::DriverProgram> compile(
      std::string_view source, std::string_view name,
      const std::vector<std::string>& options) override {
    return compile_for(*session_, adapter_.limits, source, name, options);
  }

  void flush() override { session_->submit(); }

  void finish() override { session_->wait_for(session_->submit()); }

  std::shared_ptr<Mark> mark() override {
    return std::make_shared<Stamp>(*session_, adapter_.has(WGPUFeatureName_TimestampQuery));
  }

  bool was_cut_short() override {
    uint32_t flag = 0;
    if (std::exchange(has_unchecked_loops_, false)) session_->read(flag_, 0, &flag, sizeof flag);
    if (std::exchange(flag, 0) == 0) return false;
    session_->write(flag_, 0, &flag, sizeof flag);
    return true;
  }

 private:
  Adapter adapter_;
  Hardware hardware_;
  Wgsl language_;
  std::unique_ptr<Session> session_;
  WGPUBuffer flag_ = nullptr;
  bool has_unchecked_loops_ = false;
};

std::vector<WGPUAdapter> find_adapters() {
  // Where there is no desktop, the layer by which Mesa puts its screen's GPU first prints errors.
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  if (std::getenv("XDG_RUNTIME_DIR") == nullptr) setenv("NODEVICE_SELECT", "1", 0);
  WGPUInstanceExtras extras{};
  extras.chain.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras);
  extras.backends = WGPUInstanceBackend_Primary;  // OpenGL has no 64-bit integers
  WGPUInstanceDescriptor wanted{};
  wanted.nextInChain = &extras.chain;
  WGPUInstance instance = WGPU(CreateInstance)(&wanted);
  std::vector<WGPUAdapter> adapters(WGPU(InstanceEnumerateAdapters)(instance, nullptr, nullptr));
  if (!adapters.empty()) WGPU(InstanceEnumerateAdapters)(instance, nullptr, adapters.data());
  return adapters;
}

}  // namespace

/// Beside the file that nearmost is in, as in a wheel; else where the build found it; else wherever
/// the system looks.
void* library() {
  static void* const opened = [] {
    const std::filesystem::path built = NEARMOST_WGPU_LIBRARY;
    Dl_info own{};
    dladdr(reinterpret_cast<void*>(&library), &own);
    const std::filesystem::path beside = own.dli_fname != nullptr ? own.dli_fname : "";
    for (const auto& path : {beside.parent_path() / built.filename(), built, built.filename()}) {
      if (void* found = dlopen(path.c_str(), RTLD_NOW)) return found;
    }
    return static_cast<void*>(nullptr);
  }();
  return opened;
}

}  // namespace webgpu

Discovery discover_webgpu() {
  using namespace webgpu;
  if (library() == nullptr) return {{}, "wgpu-native's library cannot be loaded"};
  if (const uint32_t release = WGPU(GetVersion)() >> 24U; release != kRelease)
    return {{}, message("wgpu-native is release ", release, "; nearmost needs ", kRelease)};
  Discovery found{{}, "no Vulkan, Metal or Direct3D 12 driver has a device"};
  std::vector<std::unique_ptr<portable::Driver>> drivers;
  for (WGPUAdapter handle : find_adapters()) {
    const Adapter adapter(handle);
    const Hardware hardware = describe(adapter);
    const std::string reason = why_unusable(adapter, hardware);
    if (reason.empty()) drivers.push_back(std::make_unique<WebGpuDriver>(adapter, hardware));
    if (!reason.empty()) found.why_none = reason;
  }
  portable::add_devices(Memory::Kind::webgpu, std::move(drivers), found);
  return found;
}

}  // namespace nearmost
