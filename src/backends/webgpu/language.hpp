// WGSL, with wgpu's 64-bit types, as a language for translated kernels.
#pragma once

#include "backends/translator/language.hpp"

namespace nearmost::webgpu {

/// A program's entry point is `run`. Binding 0 holds its words, and its buffers follow. Its groups
/// are counted along two axes.
class Wgsl final : public translator::Language {
 public:
  /// With `most_buffers`, a program of fewer takes one more, and sets that one's first word if the
  /// driver ended any of its loops early.
  Wgsl(int most_buffers, bool is_mesa) : most_buffers_(most_buffers), is_mesa_(is_mesa) {}

  bool checks_loops(int64_t buffers) const { return buffers < most_buffers_; }

  bool has_strict_floats() const override { return false; }
  /// Mesa 22.3 gets them wrong when it finds a constant and a widened 32-bit value.
  bool hides_wide_comparisons() const override { return is_mesa_; }
  std::span<const std::pair<std::string_view, std::string_view>> kinds() const override;
  const std::map<std::string_view, std::string_view>& patterns() const override;
  std::string word(int number) const override;
  std::string access(std::string_view operation, const translator::Binding& binding, int bytes,
                     const std::string& offset, const std::string& value) const override;
  std::string program(std::span<const translator::Binding> bindings, int words, int threads,
                      const std::string& body) const override;

 private:
  int most_buffers_;
  bool is_mesa_;
};

}  // namespace nearmost::webgpu
