// Finding a back end by a device's name or by where an array is.
#pragma once

#include <string_view>

#include "backends/backend.hpp"

namespace nearmost {

/// Throws DeviceError, with the reason, if the device is missing.
Backend& backend_named(std::string_view name);

Backend& backend_of(Memory memory);

/// The first GPU, or null. The first call loads the driver.
Backend* first_gpu();

}  // namespace nearmost
