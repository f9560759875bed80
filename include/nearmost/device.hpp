// The devices that can run a call.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace nearmost {

struct DeviceInfo {
  std::string name;     ///< "cpu", "cuda:0"
  std::string backend;  ///< "cpu", "cuda"
  std::string vendor;
  std::string model;
  std::string driver;
  int compute_units = 0;  ///< threads in use, or multiprocessors
  std::int64_t total_memory = 0;
  std::int64_t free_memory = 0;
  std::vector<std::string> features;
  /// The sets of kernels that the device can run, fastest first. The first is the default; a
  /// device name such as "cpu/avx2" asks for another.
  std::vector<std::string> variants;
};

struct AbsentBackend {
  std::string backend;
  std::string reason;
};

/// Every usable device, the CPU first.
std::vector<DeviceInfo> devices();

/// The back ends that have no device here, each with the reason.
std::vector<AbsentBackend> absent_backends();

/// The device that a name selects: "cpu", "cuda:1", "cuda" or "gpu". Throws DeviceError if it is
/// missing.
DeviceInfo device(std::string_view name);

}  // namespace nearmost
