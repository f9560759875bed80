// A started WebGPU device: its errors, its commands on their way to the queue, and its buffers.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "backends/program.hpp"
#include "backends/webgpu/bindings.hpp"

namespace nearmost::webgpu {

struct Pipeline {
  Owned<WGPUBindGroupLayout> layout;
  Owned<WGPUComputePipeline> pipeline;
};

/// A binding's number and kind.
using Socket = std::pair<uint32_t, WGPUBufferBindingType>;

/// Once the device is lost, every member throws DeviceError, and wgpu is never called again.
class Session {
 public:
  Session(WGPUAdapter adapter, const WGPULimits& limits, std::span<const WGPUFeatureName> features);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Null if there is no room.
  WGPUBuffer allocate(int64_t bytes, WGPUBufferUsage usage = kStorage);
  void release(WGPUBuffer buffer);
  void write(WGPUBuffer buffer, int64_t offset, const void* from, int64_t bytes);
  void read(WGPUBuffer buffer, int64_t offset, void* to, int64_t bytes);

  /// Throws CompileError.
  Pipeline build(std::string_view source, std::string_view name, std::span<const Socket> sockets,
                 std::span<const WGPUConstantEntry> constants = {});
  /// Makes sure that so many uniforms, of so many bytes in all, can be passed to the next dispatch.
  void make_room(int64_t uniforms, int64_t bytes);
  WGPUBindGroupEntry uniform(uint32_t binding, std::span<const std::byte> bytes);
  static WGPUBindGroupEntry storage(uint32_t binding, void* buffer,
                                    uint64_t bytes = WGPU_WHOLE_SIZE);
  void dispatch(const Pipeline& pipeline, std::span<const WGPUBindGroupEntry> entries,
                const LaunchAxes& grid);

  /// Takes the time once the work so far has run, and returns its number. Needs timestamp queries.
  uint64_t stamp();
  /// NaN if so many stamps have followed that it is gone.
  double seconds_at(uint64_t stamp);

  /// Starts what was dispatched. The number that it returns stands for all work so far.
  uint64_t submit();
  bool is_done(uint64_t submission);
  void wait_for(uint64_t submission);

 private:
  static constexpr WGPUBufferUsage kStorage =
      WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst;

  /// Throws for a loss, or for an error since the last check.
  void check();
  /// For the calls that abort if the device is lost.
  void guarded(const std::function<void()>& action);
  WGPUCommandEncoder encoder();
  void end_pass();

  WGPUDevice device_ = nullptr;
  WGPUQueue queue_ = nullptr;
  int64_t uniform_alignment_;
  std::string error_;
  bool is_out_of_memory_ = false;
  std::string loss_;

  WGPUCommandEncoder encoder_ = nullptr;
  WGPUComputePassEncoder pass_ = nullptr;
  int dispatches_ = 0;  ///< since the last submission
  bool has_written_ = false;
  std::vector<std::byte> uniforms_;
  WGPUBuffer uniform_buffer_ = nullptr;
  WGPUBuffer readable_ = nullptr;
  WGPUQuerySet stamps_ = nullptr;
  WGPUBuffer resolved_ = nullptr;
  uint64_t stamp_count_ = 0;
  uint64_t first_ticks_ = 0;  ///< times count from here, so that float64 holds them
  uint64_t submitted_ = 0;
  uint64_t done_ = 0;
};

}  // namespace nearmost::webgpu
