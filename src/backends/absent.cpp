// Stands in for the back ends that a build is without.
#include "backends/backend.hpp"

namespace nearmost {

#ifndef NEARMOST_HAS_CUDA
Discovery discover_cuda() {
  return {{}, "this build has no CUDA back end; build it again with nvcc on the PATH"};
}
#endif

#ifndef NEARMOST_HAS_OPENCL
Discovery discover_opencl() {
  return {{}, "this build has no OpenCL back end; build it again with CL/opencl.hpp installed"};
}
#endif

#ifndef NEARMOST_HAS_WEBGPU
Discovery discover_webgpu() {
  return {{}, "this build has no WebGPU back end; build it again with wgpu-native installed"};
}
#endif

}  // namespace nearmost
