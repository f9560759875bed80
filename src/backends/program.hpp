// A user's kernel, compiled for one device, and the source of a built-in one.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/portable.hpp"
#include "nearmost/call.hpp"

namespace nearmost {

struct Parameter {
  std::string type;  ///< as the kernel's language writes it
  bool is_pointer = false;
  std::optional<DType> dtype{};  ///< of it or of what it points to, if that is a plain number
};

using LaunchAxes = std::array<int64_t, 3>;

struct Signature {
  std::vector<Parameter> parameters;
  LaunchAxes largest_grid{};
  LaunchAxes largest_block{};
  int64_t most_threads = 0;
  int64_t most_shared = 0;                  ///< dynamic bytes
  std::optional<LaunchAxes> fixed_block{};  ///< if the source says
};

class Program {
 public:
  Program() = default;
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  virtual ~Program() = default;

  virtual const Signature& signature() const = 0;
  /// Each word starts with one argument's bytes, and an array's size is its bytes. All has been
  /// checked against the signature.
  virtual void launch(std::span<uint64_t> words, std::span<const int64_t> sizes,
                      const LaunchAxes& grid, const LaunchAxes& block, int64_t shared,
                      const CudaStream& stream) const = 0;
};

struct BuiltIn {
  std::string_view name;
  std::string_view source;
};

/// Each is written by cmake/embed.cmake.
std::span<const BuiltIn> built_in_cpu();
std::span<const BuiltIn> built_in_cuda();
std::span<const BuiltIn> built_in_portable();
std::span<const BuiltIn> built_in_headers();

}  // namespace nearmost
