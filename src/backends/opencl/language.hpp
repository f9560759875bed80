// OpenCL C 1.2, as a language for translated kernels.
#pragma once

#include "backends/translator/language.hpp"

namespace nearmost::opencl {

/// How a device is asked for the products of packed bytes.
enum class ByteProducts : uint8_t { unpacked, khronos, nvidia, amd };

/// A program's kernel is `run`. It takes its words as one structure, and then its buffers.
class OpenClC final : public translator::Language {
 public:
  /// If it `needs_rejoining`, threads that branch after their last barrier meet at one more.
  OpenClC(bool has_float64, ByteProducts byte_products, bool needs_rejoining);

  bool has_strict_floats() const override { return true; }
  std::span<const std::pair<std::string_view, std::string_view>> kinds() const override;
  const std::map<std::string_view, std::string_view>& patterns() const override;
  std::string word(int number) const override;
  std::string access(std::string_view operation, const translator::Binding& binding, int bytes,
                     const std::string& offset, const std::string& value) const override;
  std::string program(std::span<const translator::Binding> bindings, int words, int threads,
                      const std::string& body) const override;

 private:
  std::string preamble_;
};

}  // namespace nearmost::opencl
