// Builds OpenCL C, and launches a user's kernel.
#pragma once

#include "backends/opencl/bindings.hpp"
#include "backends/portable/driver.hpp"

namespace nearmost::opencl {

/// A device that has been started.
struct Session {
  cl::Device device;
  cl::Context context{};
  cl::CommandQueue queue{};

  /// Throws CompileError with the compiler's log.
  cl::Kernel build(const std::string& source, const std::string& name,
                   const std::string& options) const;
};

std::shared_ptr<portable::DriverProgram> compile_for(const Session& session,
                                                     std::string_view source, std::string_view name,
                                                     const std::vector<std::string>& options);

}  // namespace nearmost::opencl
