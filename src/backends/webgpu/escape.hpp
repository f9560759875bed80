// wgpu-native aborts the process when submitting or polling finds a device lost, and has no way to
// be told not to. This is the way back from that abort.
#pragma once

#include <functional>

namespace nearmost::webgpu {

/// False if the action aborted. It must hold nothing that needs destroying. Any other abort goes on
/// to the handler that the process had.
bool survives(const std::function<void()>& action);

}  // namespace nearmost::webgpu
