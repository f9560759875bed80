// Finding a back end by a device's name or by where an array is.
#pragma once

#include <string_view>

#include "backends/backend.hpp"

namespace nearmost {

/// Whether a device's name leaves the choice to nearmost.
bool is_auto(std::string_view name);

/// Throws DeviceError, with the reason, if the device is missing.
Backend& backend_named(std::string_view name, Preference prefer = Preference::fastest);

Backend& backend_of(Memory memory);

/// The default variant of each GPU that "auto" considers: CUDA's, or where there are none the other
/// back ends'. The first call loads their drivers.
std::vector<Backend*> gpus();
/// The same, but none if the drivers have not been loaded.
std::vector<Backend*> gpus_found_so_far();

/// For tests: while it lives, these are the machine's only GPUs. No other thread may make a call
/// as it comes or goes.
class StandInGpus {
 public:
  explicit StandInGpus(const Discovery& found);
  StandInGpus(const StandInGpus&) = delete;
  StandInGpus& operator=(const StandInGpus&) = delete;
  ~StandInGpus();

 private:
  std::vector<const Discovery*> before_;
};

}  // namespace nearmost
