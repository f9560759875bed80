// Loads and launches a user's kernel, through the driver's own interface.
#include <cuda.h>

#include "backends/cuda/nvrtc.hpp"
#include "backends/cuda/queue.cuh"

#define DRIVER(name) NEARMOST_FUNCTION_OF(driver, name)

namespace nearmost::cuda {
namespace {

void* driver() {
  static void* const loaded = dlopen("libcuda.so.1", RTLD_NOW);
  return loaded;
}

void check_driver(CUresult result, std::string_view action) {
  if (result == CUDA_SUCCESS) return;
  const char* reason = "an unknown error";
  DRIVER(cuGetErrorString)(result, &reason);
  throw DeviceError(message("CUDA failed (", action, "): ", reason));
}

/// The driver needs the GPU's context to be this thread's, which `OnDevice` leaves for later.
void bind_context(int gpu) { check(cudaSetDevice(gpu), "starting the GPU"); }

/// Its module is never unloaded, since it is cached for as long as the process runs.
class UserKernel final : public Program {
 public:
  UserKernel(int gpu, const cudaDeviceProp& properties, const Compiled& compiled) : gpu_(gpu) {
    const OnDevice current(gpu);
    bind_context(gpu);
    CUmodule module = nullptr;
    check_driver(DRIVER(cuModuleLoadData)(&module, compiled.cubin.data()), "loading a kernel");
    check_driver(DRIVER(cuModuleGetFunction)(&function_, module, compiled.symbol.c_str()),
                 "finding a kernel");
    const auto attribute = [&](CUfunction_attribute which) {
      int value = 0;
      check_driver(DRIVER(cuFuncGetAttribute)(&value, which, function_),
                   "reading a kernel's limits");
      return value;
    };
    const auto axes = [](const int (&most)[3]) { return LaunchAxes{most[0], most[1], most[2]}; };
    const int shared = static_cast<int>(properties.sharedMemPerBlockOptin) -
                       attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    check_driver(DRIVER(cuFuncSetAttribute)(
                     function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared),
                 "loading a kernel");
    signature_ = {compiled.parameters, axes(properties.maxGridSize), axes(properties.maxThreadsDim),
                  attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK), shared};
  }

  const Signature& signature() const override { return signature_; }

  void launch(std::span<uint64_t> words, std::span<const int64_t> /*sizes*/, const LaunchAxes& grid,
              const LaunchAxes& block, int64_t shared, const CudaStream& stream) const override {
    const OnDevice current(gpu_);
    bind_context(gpu_);
    std::vector<void*> addresses;
    for (uint64_t& word : words) addresses.push_back(&word);
    check_driver(launch_(function_, grid[0], grid[1], grid[2], block[0], block[1], block[2], shared,
                         static_cast<CUstream>(stream.handle), addresses.data(), nullptr),
                 "launching a kernel");
  }

 private:
  int gpu_;
  decltype(&cuLaunchKernel) launch_ = DRIVER(cuLaunchKernel);
  CUfunction function_ = nullptr;
  Signature signature_;
};

}  // namespace

std::shared_ptr<Program> compile_for(int gpu, const cudaDeviceProp& properties,
                                     std::string_view source, std::string_view name,
                                     const std::vector<std::string>& options) {
  return std::make_shared<UserKernel>(
      gpu, properties, compile_cubin(source, name, options, properties.major, properties.minor));
}

}  // namespace nearmost::cuda
