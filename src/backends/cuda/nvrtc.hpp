// Compiles CUDA C++ with NVRTC, which is loaded when it is first needed. It needs no GPU.
#pragma once

#include "backends/loading.hpp"
#include "backends/program.hpp"
#include "core/message.hpp"
#include "nearmost/error.hpp"

namespace nearmost::cuda {

struct Compiled {
  std::string cubin;
  std::string symbol;
  std::vector<Parameter> parameters;
};

/// For compute capability `major.minor`.
Compiled compile_cubin(std::string_view source, std::string_view name,
                       std::vector<std::string> options, int major, int minor);

}  // namespace nearmost::cuda
