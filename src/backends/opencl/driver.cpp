// OpenCL devices: finding and describing them, and their buffers and queue.
#include <bit>
#include <cstdlib>

#include "backends/opencl/language.hpp"
#include "backends/opencl/user_kernel.hpp"

namespace nearmost {
namespace opencl {
namespace {

using portable::Hardware;
using portable::Page;

constexpr cl_uint kAmd = 0x1002;
constexpr cl_uint kNvidia = 0x10DE;
constexpr cl_uint kIntel = 0x8086;

std::string route_of(const cl::Device& device) {
  const std::string maker =
      cl::Platform(device.getInfo<CL_DEVICE_PLATFORM>()).getInfo<CL_PLATFORM_VENDOR>();
  if (maker.contains("Advanced Micro Devices")) return "rocm";
  return maker.contains("Intel") ? "oneapi" : "";
}

ByteProducts byte_products_of(const cl::Device& device) {
  constexpr cl_uint kFirstWithInstruction = 7;  // of NVIDIA's compute capabilities
  const std::string extensions = device.getInfo<CL_DEVICE_EXTENSIONS>();
  if (extensions.contains("cl_nv_device_attribute_query") &&
      device.getInfo<CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV>() >= kFirstWithInstruction)
    return ByteProducts::nvidia;
  if (extensions.contains("cl_khr_integer_dot_product")) return ByteProducts::khronos;
  return route_of(device) == "rocm" ? ByteProducts::amd : ByteProducts::unpacked;
}

/// 0 for another driver.
int pocl_version_of(const cl::Device& device) {
  const cl::Platform platform(device.getInfo<CL_DEVICE_PLATFORM>());
  return platform.getInfo<CL_PLATFORM_NAME>() == "Portable Computing Language"
             ? std::stoi(device.getInfo<CL_DRIVER_VERSION>())
             : 0;
}

/// PoCL's usual way of running a group miscompiles barriers under conditions, or crashes on them.
/// From this version on it has another, and before it one more barrier avoids the fault.
constexpr int kFirstPoclWithContinuations = 4;

bool needs_rejoining(const cl::Device& device) {
  const int version = pocl_version_of(device);
  return version > 0 && version < kFirstPoclWithContinuations;
}

Hardware describe(const cl::Device& device) {
  // A tile reaches about this share of a GPU's multiply-adds.
  constexpr double kTileShare = 0.35;
  constexpr double kSoftwareRate = 2e9;
  Hardware hardware;
  DeviceInfo& info = hardware.info;
  info.backend = "opencl";
  info.vendor = device.getInfo<CL_DEVICE_VENDOR>();
  info.model = device.getInfo<CL_DEVICE_NAME>();
  info.driver =
      message(cl::Platform(device.getInfo<CL_DEVICE_PLATFORM>()).getInfo<CL_PLATFORM_NAME>(), " ",
              device.getInfo<CL_DRIVER_VERSION>());
  info.compute_units = static_cast<int>(device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>());
  info.total_memory = static_cast<int64_t>(device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>());
  hardware.route = route_of(device);
  hardware.is_software = (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0;
  hardware.is_integrated =
      !hardware.is_software && device.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() != 0;
  hardware.has_float64 = device.getInfo<CL_DEVICE_EXTENSIONS>().contains("cl_khr_fp64");
  hardware.has_byte_products = byte_products_of(device) != ByteProducts::unpacked;
  const cl_uint vendor = device.getInfo<CL_DEVICE_VENDOR_ID>();
  const double lanes =
      vendor == kNvidia ? 128 : (vendor == kAmd ? 64 : (vendor == kIntel ? 8 : 32));
  const double hertz = 1e6 * std::max(device.getInfo<CL_DEVICE_MAX_CLOCK_FREQUENCY>(), 500U);
  hardware.multiply_rate =
      info.compute_units * (hardware.is_software ? kSoftwareRate : kTileShare * lanes * hertz);
  hardware.page_bits =
      std::min<int>(std::bit_width(device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>()) - 1, 32);
  hardware.most_buffers = static_cast<int>(device.getInfo<CL_DEVICE_MAX_PARAMETER_SIZE>() / 24);
  return hardware;
}

class Marker final : public Mark {
 public:
  explicit Marker(const cl::CommandQueue& queue) {
    queue.enqueueMarkerWithWaitList(nullptr, &event_);
    queue.flush();
  }

  bool is_done() const override {
    const cl_int state =
        checked([&] { return event_.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>(); });
    if (state < 0) throw DeviceError(message("OpenCL failed: a kernel gave error ", state));
    return state == CL_COMPLETE;
  }

  void wait() const override {
    checked([&] { event_.wait(); });
  }

  double seconds_since(const Mark& earlier) const override {
    return static_cast<double>(nanoseconds() - static_cast<const Marker&>(earlier).nanoseconds()) /
           1e9;
  }

 private:
  int64_t nanoseconds() const {
    return checked(
        [&] { return static_cast<int64_t>(event_.getProfilingInfo<CL_PROFILING_COMMAND_END>()); });
  }

  cl::Event event_;
};

class OpenClDriver final : public portable::Driver {
 public:
  explicit OpenClDriver(const cl::Device& device)
      : session_{device},
        hardware_(describe(device)),
        language_(hardware_.has_float64, byte_products_of(device), needs_rejoining(device)) {}

  const Hardware& hardware() const override { return hardware_; }
  const translator::Language& language() const override { return language_; }

  void start() override {
    checked([&] {
      if (pocl_version_of(session_.device) >= kFirstPoclWithContinuations)
        setenv("POCL_WORK_GROUP_METHOD", "cbs", 1);  // NOLINT(concurrency-mt-unsafe)
      session_.context = cl::Context(session_.device);
      session_.queue =
          cl::CommandQueue(session_.context, session_.device, CL_QUEUE_PROFILING_ENABLE);
    });
  }

  /// A driver may put off finding the memory until a kernel needs it, unless it is asked for.
  Page allocate(int64_t bytes) override {
    try {
      return checked([&] {
        cl::Buffer buffer(session_.context, CL_MEM_READ_WRITE, bytes);
        session_.queue.enqueueMigrateMemObjects({buffer}, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED);
        return std::exchange(buffer(), nullptr);
      });
    } catch (const OutOfMemory&) {
      return nullptr;
    }
  }

  void release(Page page) override { clReleaseMemObject(static_cast<cl_mem>(page)); }

  void write(Page page, int64_t offset, const void* from, int64_t bytes) override {
    checked(
        [&] { session_.queue.enqueueWriteBuffer(buffer_of(page), CL_TRUE, offset, bytes, from); });
  }

  void read(Page page, int64_t offset, void* to, int64_t bytes) override {
    checked([&] { session_.queue.enqueueReadBuffer(buffer_of(page), CL_TRUE, offset, bytes, to); });
  }

  std::shared_ptr<void> build(const std::string& source,
                              std::span<const translator::Binding> /*bindings*/) override {
    try {
      return checked(
          [&] { return std::make_shared<cl::Kernel>(session_.build(source, "run", "-w")); });
    } catch (const CompileError& error) {
      throw DeviceError(message(hardware_.info.model, " cannot build nearmost's ", error.what()));
    }
  }

  void dispatch(void* program, std::span<const Page> pages, std::span<const uint32_t> words,
                int64_t groups, int threads) override {
    checked([&] {
      cl::Kernel& kernel = *static_cast<cl::Kernel*>(program);
      kernel.setArg(0, words.size_bytes(), words.data());
      for (cl_uint i = 0; i < pages.size(); ++i) kernel.setArg(i + 1, sizeof(cl_mem), &pages[i]);
      session_.queue.enqueueNDRangeKernel(kernel, cl::NullRange, groups * threads, threads);
    });
  }

  std::shared_ptr<portable::DriverProgram> compile(
      std::string_view source, std::string_view name,
      const std::vector<std::string>& options) override {
    return compile_for(session_, source, name, options);
  }

  void flush() override {
    checked([&] { session_.queue.flush(); });
  }

  void finish() override {
    checked([&] { session_.queue.finish(); });
  }

  std::shared_ptr<Mark> mark() override {
    return checked([&] { return std::make_shared<Marker>(session_.queue); });
  }

 private:
  static cl::Buffer buffer_of(Page page) { return cl::Buffer(static_cast<cl_mem>(page), true); }

  Session session_;
  Hardware hardware_;
  OpenClC language_;
};

std::string why_unusable(const cl::Device& device) {
  const std::string model = device.getInfo<CL_DEVICE_NAME>();
  if (device.getInfo<CL_DEVICE_PROFILE>() != "FULL_PROFILE" ||
      device.getInfo<CL_DEVICE_VERSION>() < "OpenCL 1.2" ||
      device.getInfo<CL_DEVICE_COMPILER_AVAILABLE>() == 0 ||
      device.getInfo<CL_DEVICE_ENDIAN_LITTLE>() == 0)
    return model + " does not have the full profile of OpenCL 1.2";
  return portable::why_too_small(model, device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>(),
                                 device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>());
}

/// A platform that fails does not hide the others.
void add_drivers(const cl::Platform& platform,
                 std::vector<std::unique_ptr<portable::Driver>>& drivers, std::string& why_none) {
  try {
    checked([&] {
      std::vector<cl::Device> devices;
      platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
      for (const cl::Device& device : devices) {
        const std::string reason = why_unusable(device);
        if (reason.empty()) drivers.push_back(std::make_unique<OpenClDriver>(device));
        if (!reason.empty()) why_none = reason;
      }
    });
  } catch (const DeviceError& error) {
    why_none = error.what();
  }
}

}  // namespace
}  // namespace opencl

Discovery discover_opencl() {
  if (opencl::loader() == nullptr)
    return {{}, "no OpenCL loader is installed (Debian: ocl-icd-libopencl1)"};
  Discovery found{{}, "no OpenCL driver has a device"};
  std::vector<cl::Platform> platforms;
  try {
    cl::Platform::get(&platforms);
  } catch (const cl::Error&) {
    return {{}, "no OpenCL driver is installed"};
  }
  std::vector<std::unique_ptr<portable::Driver>> drivers;
  for (const cl::Platform& platform : platforms)
    opencl::add_drivers(platform, drivers, found.why_none);
  portable::add_devices(Memory::Kind::opencl, std::move(drivers), found);
  return found;
}

}  // namespace nearmost
