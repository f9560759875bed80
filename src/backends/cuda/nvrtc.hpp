// Compiles CUDA C++ with NVRTC, which is loaded when it is first needed. It needs no GPU.
#pragma once

#include <dlfcn.h>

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

template <class Function>
Function* function_of(void* library, const char* name) {
  void* found = library != nullptr ? dlsym(library, name) : nullptr;
  if (found == nullptr)
    throw DeviceError(message("the CUDA libraries here lack ", name, "; update them"));
  return reinterpret_cast<Function*>(found);
}

}  // namespace nearmost::cuda

/// A function of a library that is not linked, with the type that its header gives it.
#define NEARMOST_FUNCTION_OF(library, name) \
  ::nearmost::cuda::function_of<decltype(name)>(library, #name)
