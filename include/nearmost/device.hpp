// The devices that can run a call, and choosing among them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nearmost/array.hpp"
#include "nearmost/metric.hpp"

namespace nearmost {

struct DeviceInfo {
  std::string name;     ///< "cpu", "cuda:0", "opencl:0", "webgpu:0"
  std::string backend;  ///< "cpu", "cuda", "opencl", "webgpu"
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

enum class Preference : std::uint8_t { fastest, most_memory, most_compute, low_power };

Preference parse_preference(std::string_view name);

/// The device of that name, or the one preferred among those of a back end, among those reached by
/// "vulkan", "metal", "rocm" or "oneapi", among the GPUs ("gpu") or among all ("auto").
/// Throws DeviceError if there is none.
DeviceInfo device(std::string_view name, Preference prefer = Preference::fastest);

/// Where this thread's calls run host arrays when they name no device: that of its innermost
/// `Using`, else the process's, else NEARMOST_DEVICE, else "auto".
std::string default_device();

/// For the process. An empty name undoes it.
void set_default_device(std::string_view name);

/// Sets this thread's default device, and how many of the CPU's threads it uses, for a scope.
class Using {
 public:
  /// An empty name, and no count, leave each as it is.
  explicit Using(std::string_view device, std::optional<std::int64_t> threads = std::nullopt);
  Using(const Using&) = delete;
  Using& operator=(const Using&) = delete;
  /// On the same thread, but in any order.
  ~Using();
};

/// A call, by its shapes.
struct Workload {
  std::int64_t rows = 0;
  std::int64_t dim = 0;
  /// For "pairwise" the other side's rows. By default as many as `rows`.
  std::optional<std::int64_t> queries{};
  std::int64_t k = 10;  ///< neighbours or clusters
  Metric metric = Metric::euclidean;
  DType dtype = DType::float32;
  std::string data_on = "cpu";  ///< the device that holds the arrays
};

struct Estimate {
  std::string device;
  double start_seconds = 0;  ///< 0 once the device is in use
  double transfer_seconds = 0;
  double compute_seconds = 0;  ///< infinite if the device cannot take the job

  double seconds() const { return start_seconds + transfer_seconds + compute_seconds; }
};

struct Recommendation {
  std::string device;  ///< the one that "auto" would use now
  std::vector<Estimate> estimates;
  std::string plan;  ///< the same, as a table
};

/// For "knn", "index", "kmeans", "pairwise" or "pool", whose `rows` are tokens. It starts no GPU.
Recommendation recommend(std::string_view operation, const Workload& workload);

}  // namespace nearmost
