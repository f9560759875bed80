// A user's kernel in WGSL.
#pragma once

#include "backends/portable/driver.hpp"
#include "backends/webgpu/session.hpp"

namespace nearmost::webgpu {

/// Its parameters are the module's variables of group 0, in the order of their bindings: a storage
/// variable takes an array, and a uniform one a number. Options set overrides, as "name=value".
std::shared_ptr<portable::DriverProgram> compile_for(Session& session, const WGPULimits& limits,
                                                     std::string_view source, std::string_view name,
                                                     const std::vector<std::string>& options);

}  // namespace nearmost::webgpu
