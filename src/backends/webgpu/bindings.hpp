// wgpu-native, which is opened when it is first needed, and owners for its handles.
#pragma once

#include <wgpu.h>

#include <memory>
#include <string_view>

#include "backends/loading.hpp"

#define WGPU(name) NEARMOST_FUNCTION_OF(nearmost::webgpu::library, wgpu##name)

namespace nearmost::webgpu {

/// Null if there is none.
void* library();

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

inline WGPUStringView view_of(std::string_view text) { return {text.data(), text.size()}; }

inline std::string text_of(WGPUStringView view) {
  if (view.data == nullptr) return {};
  return view.length == WGPU_STRLEN ? std::string(view.data) : std::string(view.data, view.length);
}

}  // namespace nearmost::webgpu
