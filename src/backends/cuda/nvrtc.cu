// Compiles CUDA C++ with NVRTC.
#include "backends/cuda/nvrtc.hpp"

#include <cuda_runtime_api.h>
#include <cxxabi.h>
#include <nvrtc.h>

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#define NVRTC(name) NEARMOST_FUNCTION_OF(library, name)

namespace nearmost::cuda {
namespace {

// The mangled name of this template's instance spells out a kernel's parameters.
constexpr std::string_view kMarker = "nearmost_parameters_of";

void* library() {
  static std::mutex mutex;
  static void* loaded = nullptr;
  const std::scoped_lock lock(mutex);
  // A later one's code may need a later driver.
  for (int major = CUDART_VERSION / 1000; major >= 12 && loaded == nullptr; --major)
    loaded = dlopen(message("libnvrtc.so.", major).c_str(), RTLD_NOW);
  if (loaded == nullptr) {
    throw DeviceError(message(
        "compiling a kernel needs libnvrtc.so.", CUDART_VERSION / 1000,
        ", which was not found; install the CUDA toolkit, or pip install nvidia-cuda-nvrtc"));
  }
  return loaded;
}

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS)
    throw DeviceError(message("NVRTC failed: ", NVRTC(nvrtcGetErrorString)(result)));
}

/// The toolkit's headers, such as cuda_fp16.h, lie beside its libraries.
std::string include_option() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(NVRTC(nvrtcVersion)), &info);
  return "-I" + (std::filesystem::path(info.dli_fname).parent_path() / ".." / "include").string();
}

Parameter parameter_of(const std::string& type) {
  static const std::map<std::string_view, DType> kNumbers{{"float", DType::float32},
                                                          {"double", DType::float64},
                                                          {"__half", DType::float16},
                                                          {"__nv_bfloat16", DType::bfloat16},
                                                          {"bool", DType::boolean},
                                                          {"signed char", DType::int8},
                                                          {"unsigned char", DType::uint8},
                                                          {"short", DType::int16},
                                                          {"unsigned short", DType::uint16},
                                                          {"int", DType::int32},
                                                          {"unsigned int", DType::uint32},
                                                          {"long", DType::int64},
                                                          {"long long", DType::int64},
                                                          {"unsigned long", DType::uint64},
                                                          {"unsigned long long", DType::uint64}};
  std::string_view base = type;
  const bool is_pointer = base.ends_with('*');
  for (const std::string_view ending : {"*", " volatile", " const"}) {
    if (base.ends_with(ending)) base.remove_suffix(ending.size());
  }
  const auto number = kNumbers.find(!is_pointer && base == "char" ? "signed char" : base);
  return {type, is_pointer,
          number != kNumbers.end() ? std::optional(number->second) : std::nullopt};
}

/// From "void marker<void (*)(float const*, pair<int, int>)>()".
std::vector<Parameter> parameters_of(const char* mangled) {
  const std::unique_ptr<char, decltype(&free)> text(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), &free);
  const std::string_view whole = text ? text.get() : "";
  const std::size_t start = whole.find("(*)(");
  if (start == whole.npos)
    throw CompileError(message("the kernel's parameters cannot be read from ", mangled));
  std::vector<Parameter> parameters;
  std::string type;
  int depth = 0;
  for (const char letter : whole.substr(start + 4)) {
    depth += (letter == '(' || letter == '<') - (letter == ')' || letter == '>');
    if (depth < 0 || (depth == 0 && letter == ',')) {
      if (!type.empty()) parameters.push_back(parameter_of(std::exchange(type, {})));
      if (depth < 0) break;
    } else if (letter != ' ' || !type.empty()) {
      type += letter;
    }
  }
  return parameters;
}

template <class Size, class Read>
std::string read_from(nvrtcProgram program, Size size, Read read) {
  size_t bytes = 0;
  check(size(program, &bytes));
  std::string content(bytes, '\0');
  check(read(program, content.data()));
  return content;
}

}  // namespace

Compiled compile_cubin(std::string_view source, std::string_view name,
                       std::vector<std::string> options, int major, int minor) {
  const std::string whole =
      message(source, "\n\ntemplate <class T> __global__ void ", kMarker, "() {}\n");
  const std::string names[] = {message("&", name),
                               message("&", kMarker, "<decltype(&", name, ")>")};
  nvrtcProgram program = nullptr;
  check(NVRTC(nvrtcCreateProgram)(&program, whole.c_str(), "source.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(
      &program, NVRTC(nvrtcDestroyProgram));
  for (const std::string& each : names) check(NVRTC(nvrtcAddNameExpression)(program, each.c_str()));

  options.insert(options.begin(), {message("-arch=sm_", major, minor), include_option()});
  std::vector<const char*> words;
  for (const std::string& option : options) words.push_back(option.c_str());
  if (NVRTC(nvrtcCompileProgram)(program, static_cast<int>(words.size()), words.data()) !=
      NVRTC_SUCCESS) {
    throw CompileError(message(
        "kernel '", name, "' does not compile:\n",
        read_from(program, NVRTC(nvrtcGetProgramLogSize), NVRTC(nvrtcGetProgramLog)).c_str()));
  }
  const auto lowered = [&](const std::string& expression) {
    const char* symbol = nullptr;
    check(NVRTC(nvrtcGetLoweredName)(program, expression.c_str(), &symbol));
    return symbol;
  };
  return {read_from(program, NVRTC(nvrtcGetCUBINSize), NVRTC(nvrtcGetCUBIN)), lowered(names[0]),
          parameters_of(lowered(names[1]))};
}

}  // namespace nearmost::cuda
