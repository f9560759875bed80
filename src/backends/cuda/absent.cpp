// Stands in for the CUDA back end in a build without it.
#include "backends/backend.hpp"

namespace nearmost {

Discovery discover_cuda() {
  return {{}, "this build has no CUDA back end; build it again with nvcc on the PATH"};
}

}  // namespace nearmost
