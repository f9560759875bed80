// A started WebGPU device.
#include "backends/webgpu/session.hpp"

#include <algorithm>
#include <utility>

#include "backends/memory_pool.hpp"
#include "backends/webgpu/escape.hpp"

namespace nearmost::webgpu {
namespace {

constexpr int64_t kUniformBytes = 1 << 16;
// Transfers go in pieces, which bound the memory that they pass through.
constexpr int64_t kPieceBytes = 32 << 20;
// More dispatches in a submission save time, and bring it nearer to a desktop's watchdog.
constexpr int kMostDispatches = 24;
constexpr uint32_t kStamps = 4096;

Session& session_of(void* pointer) { return *static_cast<Session*>(pointer); }

}  // namespace

Session::Session(WGPUAdapter adapter, const WGPULimits& limits,
                 std::span<const WGPUFeatureName> features)
    : uniform_alignment_(limits.minUniformBufferOffsetAlignment) {
  WGPUDeviceDescriptor wanted{};
  wanted.requiredFeatureCount = features.size();
  wanted.requiredFeatures = features.data();
  wanted.requiredLimits = &limits;
  wanted.deviceLostCallbackInfo = {
      nullptr, WGPUCallbackMode_AllowSpontaneous,
      [](const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView text, void* self, void*) {
        session_of(self).loss_ = "the WebGPU device was lost: " + text_of(text);
      },
      this, nullptr};
  wanted.uncapturedErrorCallbackInfo = {
      nullptr,
      [](const WGPUDevice*, WGPUErrorType type, WGPUStringView text, void* self, void*) {
        Session& session = session_of(self);
        if (session.error_.empty()) session.error_ = text_of(text);
        session.is_out_of_memory_ |= type == WGPUErrorType_OutOfMemory;
      },
      this, nullptr};
  WGPU(AdapterRequestDevice)(
      adapter, &wanted,
      {nullptr, WGPUCallbackMode_AllowSpontaneous,
       [](WGPURequestDeviceStatus, WGPUDevice device, WGPUStringView text, void* self, void*) {
         session_of(self).device_ = device;
         if (device == nullptr) session_of(self).loss_ = "WebGPU cannot start: " + text_of(text);
       },
       this, nullptr});
  check();
  queue_ = WGPU(DeviceGetQueue)(device_);
  uniform_buffer_ = allocate(kUniformBytes, WGPUBufferUsage_Uniform | WGPUBufferUsage_CopyDst);
  readable_ = allocate(kPieceBytes, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst);
  if (uniform_buffer_ == nullptr || readable_ == nullptr)
    throw OutOfMemory("WebGPU cannot start: the device is out of memory");
}

void Session::check() {
  if (!loss_.empty()) throw DeviceError(loss_);
  if (error_.empty()) return;
  const std::string text = "WebGPU failed: " + std::exchange(error_, {});
  if (std::exchange(is_out_of_memory_, false)) throw OutOfMemory(text);
  throw DeviceError(text);
}

void Session::guarded(const std::function<void()>& action) {
  check();
  if (!survives(action)) loss_ = "the WebGPU device was lost";
  check();
}

WGPUBuffer Session::allocate(int64_t bytes, WGPUBufferUsage usage) {
  check();
  const WGPUBufferDescriptor wanted{nullptr, {}, usage, static_cast<uint64_t>(bytes), 0};
  WGPUBuffer buffer = WGPU(DeviceCreateBuffer)(device_, &wanted);
  try {
    check();
    return buffer;
  } catch (const OutOfMemory&) {
    release(buffer);
    return nullptr;
  }
}

void Session::release(WGPUBuffer buffer) {
  check();
  WGPU(BufferRelease)(buffer);
}

/// A write comes before all of the next submission, so what was dispatched must go first.
void Session::write(WGPUBuffer buffer, int64_t offset, const void* from, int64_t bytes) {
  if (encoder_ != nullptr) submit();
  for (int64_t done = 0; done < bytes; done += kPieceBytes) {
    const int64_t count = std::min(kPieceBytes, bytes - done);
    guarded([&] {
      WGPU(QueueWriteBuffer)(queue_, buffer, offset + done, static_cast<const char*>(from) + done,
                             count);
    });
    has_written_ = true;
    if (count < kPieceBytes / 8) return;
    const uint64_t earlier = submitted_;
    submit();
    wait_for(earlier);
  }
}

void Session::read(WGPUBuffer buffer, int64_t offset, void* to, int64_t bytes) {
  for (int64_t done = 0; done < bytes; done += kPieceBytes) {
    const int64_t count = std::min(kPieceBytes, bytes - done);
    end_pass();
    WGPU(CommandEncoderCopyBufferToBuffer)(encoder(), buffer, offset + done, readable_, 0, count);
    const uint64_t submission = submit();
    bool is_mapped = false;
    WGPU(BufferMapAsync)(readable_, WGPUMapMode_Read, 0, count,
                         {nullptr, WGPUCallbackMode_AllowSpontaneous,
                          [](WGPUMapAsyncStatus status, WGPUStringView, void* flag, void*) {
                            *static_cast<bool*>(flag) = status == WGPUMapAsyncStatus_Success;
                          },
                          &is_mapped, nullptr});
    guarded([&] { WGPU(DevicePoll)(device_, 1, &submission); });
    if (!is_mapped) throw DeviceError("WebGPU failed: a result cannot be read");
    std::memcpy(static_cast<char*>(to) + done, WGPU(BufferGetConstMappedRange)(readable_, 0, count),
                count);
    WGPU(BufferUnmap)(readable_);
    done_ = submission;
  }
}

Pipeline Session::build(std::string_view source, std::string_view name,
                        std::span<const Socket> sockets,
                        std::span<const WGPUConstantEntry> constants) {
  check();
  const auto check_compiled = [&] {
    if (loss_.empty() && !error_.empty() && !is_out_of_memory_)
      throw CompileError(
          message("kernel '", name, "' does not compile:\n", std::exchange(error_, {})));
    check();
  };
  WGPUShaderSourceWGSL text{{nullptr, WGPUSType_ShaderSourceWGSL}, view_of(source)};
  const WGPUShaderModuleDescriptor shader{&text.chain, {}};
  const Owned<WGPUShaderModule> module(WGPU(DeviceCreateShaderModule)(device_, &shader),
                                       WGPU(ShaderModuleRelease));
  check_compiled();

  std::vector<WGPUBindGroupLayoutEntry> entries(sockets.size());
  for (std::size_t i = 0; i < sockets.size(); ++i) {
    entries[i].binding = sockets[i].first;
    entries[i].visibility = WGPUShaderStage_Compute;
    entries[i].buffer.type = sockets[i].second;
  }
  const WGPUBindGroupLayoutDescriptor group{nullptr, {}, entries.size(), entries.data()};
  Owned<WGPUBindGroupLayout> layout(WGPU(DeviceCreateBindGroupLayout)(device_, &group),
                                    WGPU(BindGroupLayoutRelease));
  WGPUBindGroupLayout groups[] = {layout.get()};
  const WGPUPipelineLayoutDescriptor whole{nullptr, {}, 1, groups, 0};
  const Owned<WGPUPipelineLayout> whole_layout(WGPU(DeviceCreatePipelineLayout)(device_, &whole),
                                               WGPU(PipelineLayoutRelease));
  const WGPUComputePipelineDescriptor wanted{
      nullptr,
      {},
      whole_layout.get(),
      {nullptr, module.get(), view_of(name), constants.size(), constants.data()}};
  Owned<WGPUComputePipeline> pipeline(WGPU(DeviceCreateComputePipeline)(device_, &wanted),
                                      WGPU(ComputePipelineRelease));
  check_compiled();
  return {std::move(layout), std::move(pipeline)};
}

void Session::make_room(int64_t uniforms, int64_t bytes) {
  if (std::ssize(uniforms_) + bytes + uniforms * (uniform_alignment_ + 16) > kUniformBytes)
    submit();
}

WGPUBindGroupEntry Session::uniform(uint32_t binding, std::span<const std::byte> bytes) {
  const int64_t offset = round_up(std::ssize(uniforms_), uniform_alignment_);
  const int64_t size = round_up(std::ssize(bytes), 16);
  uniforms_.resize(offset + size);
  std::ranges::copy(bytes, &uniforms_[offset]);
  return {
      nullptr, binding, uniform_buffer_, static_cast<uint64_t>(offset), static_cast<uint64_t>(size),
      nullptr, nullptr};
}

WGPUBindGroupEntry Session::storage(uint32_t binding, void* buffer, uint64_t bytes) {
  return {nullptr, binding, static_cast<WGPUBuffer>(buffer), 0, bytes, nullptr, nullptr};
}

WGPUCommandEncoder Session::encoder() {
  check();
  if (encoder_ == nullptr) encoder_ = WGPU(DeviceCreateCommandEncoder)(device_, nullptr);
  return encoder_;
}

void Session::end_pass() {
  check();
  if (pass_ == nullptr) return;
  WGPU(ComputePassEncoderEnd)(pass_);
  WGPU(ComputePassEncoderRelease)(std::exchange(pass_, nullptr));
}

void Session::dispatch(const Pipeline& pipeline, std::span<const WGPUBindGroupEntry> entries,
                       const LaunchAxes& grid) {
  check();
  const WGPUBindGroupDescriptor wanted{
      nullptr, {}, pipeline.layout.get(), entries.size(), entries.data()};
  const Owned<WGPUBindGroup> group(WGPU(DeviceCreateBindGroup)(device_, &wanted),
                                   WGPU(BindGroupRelease));
  check();
  if (pass_ == nullptr) pass_ = WGPU(CommandEncoderBeginComputePass)(encoder(), nullptr);
  WGPU(ComputePassEncoderSetPipeline)(pass_, pipeline.pipeline.get());
  WGPU(ComputePassEncoderSetBindGroup)(pass_, 0, group.get(), 0, nullptr);
  WGPU(ComputePassEncoderDispatchWorkgroups)(pass_, grid[0], grid[1], grid[2]);
  if (++dispatches_ == kMostDispatches) submit();
}

uint64_t Session::stamp() {
  end_pass();
  if (stamps_ == nullptr) {
    resolved_ = allocate(sizeof(uint64_t), WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc);
    if (resolved_ == nullptr) throw OutOfMemory("WebGPU has no memory for an event");
    const WGPUQuerySetDescriptor wanted{nullptr, {}, WGPUQueryType_Timestamp, kStamps};
    stamps_ = WGPU(DeviceCreateQuerySet)(device_, &wanted);
  }
  const WGPUPassTimestampWrites writes{nullptr, stamps_,
                                       static_cast<uint32_t>(stamp_count_ % kStamps),
                                       WGPU_QUERY_SET_INDEX_UNDEFINED};
  const WGPUComputePassDescriptor wanted{nullptr, {}, &writes};
  pass_ = WGPU(CommandEncoderBeginComputePass)(encoder(), &wanted);
  return stamp_count_++;
}

double Session::seconds_at(uint64_t stamp) {
  if (stamp_count_ - stamp > kStamps) return kNotANumber;
  end_pass();
  WGPU(CommandEncoderResolveQuerySet)(encoder(), stamps_, stamp % kStamps, 1, resolved_, 0);
  uint64_t ticks = 0;
  read(resolved_, 0, &ticks, sizeof ticks);
  if (first_ticks_ == 0) first_ticks_ = ticks;
  return static_cast<double>(static_cast<int64_t>(ticks - first_ticks_)) *
         WGPU(QueueGetTimestampPeriod)(queue_) / 1e9;
}

uint64_t Session::submit() {
  if (encoder_ == nullptr && !has_written_) return submitted_;
  end_pass();
  const Owned<WGPUCommandEncoder> finished(encoder(), WGPU(CommandEncoderRelease));
  encoder_ = nullptr;
  dispatches_ = 0;
  has_written_ = false;
  const std::vector<std::byte> uniforms = std::exchange(uniforms_, {});
  // Commands that are in error are not submitted, which would abort.
  Owned<WGPUCommandBuffer> commands(WGPU(CommandEncoderFinish)(finished.get(), nullptr),
                                    WGPU(CommandBufferRelease));
  WGPUCommandBuffer list[] = {commands.get()};
  guarded([&] {
    if (!uniforms.empty())
      WGPU(QueueWriteBuffer)(queue_, uniform_buffer_, 0, uniforms.data(), uniforms.size());
    submitted_ = WGPU(QueueSubmitForIndex)(queue_, 1, list);
  });
  return submitted_;
}

bool Session::is_done(uint64_t submission) {
  if (submission <= done_) return true;
  guarded([&] { done_ = WGPU(DevicePoll)(device_, 0, nullptr) != 0 ? submitted_ : done_; });
  return submission <= done_;
}

void Session::wait_for(uint64_t submission) {
  check();
  if (submission <= done_) return;
  guarded([&] { WGPU(DevicePoll)(device_, 1, &submission); });
  done_ = submission;
}

}  // namespace nearmost::webgpu
