// NVIDIA GPUs as devices: finding and describing them.
#include <algorithm>
#include <string>

#include "backends/cuda/codes.cuh"
#include "backends/cuda/ferry.cuh"
#include "backends/cuda/heap.cuh"
#include "backends/cuda/queue.cuh"
#include "core/message.hpp"
#include "nearmost/error.hpp"

namespace nearmost {
namespace cuda {
namespace {

std::string version_text(int version) { return message(version / 1000, ".", version % 1000 / 10); }

int driver_version() {
  int version = 0;
  return cudaDriverGetVersion(&version) == cudaSuccess ? version : 0;
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(const Gpu& gpu, const cudaDeviceProp& properties)
      : gpu_(gpu), properties_(properties) {}

  std::string name() const override { return "cuda:" + std::to_string(gpu_.index); }
  std::string variant() const override { return gpu_.use_wgmma ? "wgmma" : "mma"; }
  Memory memory() const override { return Memory::cuda(gpu_.index); }

  Traits traits() const override {
    const auto total = static_cast<int64_t>(properties_.totalGlobalMem);
    return {.code_padding = kStepBytes,
            .query_padding = kTileRows,
            .batch_queries = 16384,
            .scratch_bytes =
                pool().scratch_bytes(std::clamp(total / 32, int64_t{64} << 20, int64_t{1} << 30)),
            .round_cost = 100'000,
            .encode_cost = 6,
            .small_job = 30'000'000,
            .sieve_rate = sieve_rate(),
            .total_bytes = total,
            .few_rows = 6,
            .row_piece = kRowPiece,
            .tiles_take_any_strides = true,
            .uncrowded_sums = 32768,
            .listing_cost = 1.25,
            .memory_queries = 170,
            .partition_rows = 1 << 18,
            .walkers = gpu_.multiprocessors * 32,
            .most_breadth = 8,
            .walk_rate = 7e8,
            .self_limited_neighbors = 16,
            .thin_rows = kThinRows,
            .doubts_take_any_strides = true};
  }

  Rates rates() const override {
    const double units = gpu_.multiprocessors;
    return {.together = {.steps = 1.5e-5,
                         .streamed = 6.6e-11 / units,
                         .encoded = 6.6e-10 / units,
                         .sieved = 1.3 / sieve_rate(),
                         .multiplied = 6.6e-12 / units,
                         .measured = 2.2e-10 / units,
                         .ranked = 2.9e-7 / units},
            .link = properties_.major >= 9 ? 2.8e10 : 1.8e10,
            .start_seconds = gpu_.heap->has_started() ? 0 : kLeastStartSeconds,
            .is_integrated = properties_.integrated != 0};
  }

  DeviceInfo info() const override {
    const OnDevice current(gpu_.index);
    size_t free = 0;
    size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "reading the GPU's free memory");
    DeviceInfo info;
    info.name = name();
    info.backend = "cuda";
    info.vendor = "NVIDIA";
    info.model = properties_.name;
    info.driver = "CUDA " + version_text(driver_version());
    info.compute_units = gpu_.multiprocessors;
    info.total_memory = static_cast<int64_t>(total);
    info.free_memory = static_cast<int64_t>(free);
    info.features = {"f64", "f16", "int8", "tensor_cores"};
    if (properties_.integrated != 0) info.features.emplace_back("unified_memory");
    return info;
  }

  std::unique_ptr<Queue> open(const CudaStream& stream, Checkpoint /*checkpoint*/) override {
    void* handle = stream.device == gpu_.index ? stream.handle : nullptr;
    return std::make_unique<CudaQueue>(gpu_, static_cast<cudaStream_t>(handle));
  }

  MemoryPool& pool() const override { return *gpu_.pool; }

  Buffer pin(Buffer on_host, int64_t bytes) override {
    // A smaller block may share its pages with memory of the caller's.
    constexpr int64_t kLeastPinned = int64_t{64} << 20;
    const OnDevice current(gpu_.index);
    void* data = on_host.get();
    if (bytes >= kLeastPinned &&
        cudaHostRegister(data, bytes, cudaHostRegisterMapped | cudaHostRegisterPortable) ==
            cudaSuccess)
      return {data, [on_host](void* pinned) { cudaHostUnregister(pinned); }};
    cudaGetLastError();  // rows that are not pinned are fetched instead
    return on_host;
  }

  std::shared_ptr<void> make_stream() override {
    const OnDevice current(gpu_.index);
    cudaStream_t stream = nullptr;
    check(cudaStreamCreate(&stream), "making a stream");
    return {stream, &cudaStreamDestroy};
  }

  void synchronize() override {
    const OnDevice current(gpu_.index);
    check(cudaDeviceSynchronize(), "running kernels");
  }

  std::shared_ptr<Program> compile(std::string_view source, std::string_view name,
                                   const std::vector<std::string>& options) override {
    return compile_for(gpu_.index, properties_, source, name, options);
  }
  std::span<const BuiltIn> built_in() const override { return built_in_cuda(); }

 private:
  double sieve_rate() const { return gpu_.multiprocessors * (gpu_.use_wgmma ? 4e12 : 1.5e12); }

  Gpu gpu_;
  cudaDeviceProp properties_;
};

void add_gpu(int index, Discovery& found) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "reading the GPU's properties");
  if (properties.major < 8) {
    found.why_none = message(properties.name, " has compute capability ", properties.major, ".",
                             properties.minor, "; nearmost needs 8.0 or later");
    return;
  }
  // A larger cache spares larger jobs their allocations, and is idle while others may need it.
  constexpr int64_t kCacheParts = 16;
  auto heap = std::make_unique<DriverHeap>(index);
  Gpu gpu{index,      properties.multiProcessorCount, true, nullptr,
          heap.get(), std::make_shared<Ferry>(index)};
  gpu.pool =
      std::make_shared<MemoryPool>(message("cuda:", index), std::move(heap),
                                   static_cast<int64_t>(properties.totalGlobalMem) / kCacheParts);
  gpu.pool->guard_forks();
#ifdef NEARMOST_WGMMA
  if (properties.major == 9)
    found.backends.push_back(std::make_unique<CudaBackend>(gpu, properties));
#endif
  gpu.use_wgmma = false;
  found.backends.push_back(std::make_unique<CudaBackend>(gpu, properties));
}

}  // namespace
}  // namespace cuda

Discovery discover_cuda() {
  Discovery found;
  const int driver = cuda::driver_version();
  if (driver == 0) {
    found.why_none = "no NVIDIA driver is installed";
  } else if (driver / 1000 < CUDART_VERSION / 1000) {
    found.why_none =
        message("the NVIDIA driver supports CUDA ", cuda::version_text(driver),
                ", and this build needs ", CUDART_VERSION / 1000, ".0; update the driver");
  } else {
    try {
      int count = 0;
      cuda::check(cudaGetDeviceCount(&count), "looking for GPUs");
      for (int index = 0; index < count; ++index) cuda::add_gpu(index, found);
    } catch (const DeviceError& error) {
      found.why_none = error.what();
    }
  }
  return found;
}

}  // namespace nearmost
