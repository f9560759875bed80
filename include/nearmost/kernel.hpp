// Users' own kernels.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "nearmost/array.hpp"
#include "nearmost/call.hpp"

namespace nearmost {

/// An array is passed as the address of its first element. A number takes its parameter's type.
using KernelArgument = std::variant<ArrayView, std::int64_t, std::uint64_t, double>;

struct LaunchOptions {
  Shape grid{};             ///< blocks, along one to three axes
  Shape block{};            ///< threads in each
  std::int64_t shared = 0;  ///< bytes of dynamic shared memory for each block
  CudaStream stream{};
  bool wait = false;  ///< until the kernel has run
};

struct KernelState;

class Kernel {
 public:
  explicit Kernel(std::shared_ptr<const KernelState> state) : state_(std::move(state)) {}

  const std::string& name() const;
  const std::string& source() const;
  /// One of nearmost's own, which can be read but not launched.
  bool is_built_in() const;
  /// Their types, as its language writes them.
  std::vector<std::string> parameters() const;

  /// Checks the arguments and the shape, and enqueues the kernel.
  void launch(std::span<const KernelArgument> arguments, const LaunchOptions& options) const;

 private:
  std::shared_ptr<const KernelState> state_;
};

/// The kernel `name` of source in the device's language: CUDA C++, OpenCL C or WGSL. The
/// same arguments give the same kernel, compiled once. Throws CompileError with the compiler's log.
Kernel compile(std::string_view device, std::string_view source, std::string_view name,
               const std::vector<std::string>& compiler_options = {});

/// The built-in kernels, and then those compiled for the device, oldest first.
std::vector<Kernel> kernels(std::string_view device);

}  // namespace nearmost
