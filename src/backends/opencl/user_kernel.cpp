// Builds OpenCL C, and launches a user's kernel.
#include "backends/opencl/user_kernel.hpp"

#include <map>

namespace nearmost::opencl {
namespace {

std::optional<DType> dtype_named(std::string_view type) {
  static const std::map<std::string_view, DType> types{
      {"float", DType::float32}, {"half", DType::float16}, {"double", DType::float64},
      {"char", DType::int8},     {"uchar", DType::uint8},  {"short", DType::int16},
      {"ushort", DType::uint16}, {"int", DType::int32},    {"uint", DType::uint32},
      {"long", DType::int64},    {"ulong", DType::uint64}};
  const auto found = types.find(type);
  return found != types.end() ? std::optional(found->second) : std::nullopt;
}

/// A `local` pointer is no parameter of the caller's: it gets the launch's shared memory.
class UserKernel final : public portable::DriverProgram {
 public:
  UserKernel(const Session& session, cl::Kernel kernel)
      : session_(session), kernel_(std::move(kernel)) {
    for (cl_uint i = 0; i < kernel_.getInfo<CL_KERNEL_NUM_ARGS>(); ++i) {
      const bool is_local =
          kernel_.getArgInfo<CL_KERNEL_ARG_ADDRESS_QUALIFIER>(i) == CL_KERNEL_ARG_ADDRESS_LOCAL;
      (is_local ? locals_ : places_).push_back(i);
      if (is_local) continue;
      const std::string type = kernel_.getArgInfo<CL_KERNEL_ARG_TYPE_NAME>(i);
      const std::size_t star = type.find('*');
      signature_.parameters.push_back(
          {type, star != std::string::npos, dtype_named(type.substr(0, star))});
    }
    const cl::Device& device = session.device;
    const auto sizes = device.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>();
    std::copy_n(sizes.begin(), 3, signature_.largest_block.begin());
    signature_.largest_grid = {INT32_MAX, UINT16_MAX, UINT16_MAX};
    signature_.most_threads = kernel_.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(device);
    const auto required = kernel_.getWorkGroupInfo<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(device);
    if (required[0] > 0) std::copy_n(required.begin(), 3, signature_.fixed_block.emplace().begin());
    signature_.most_shared = (device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>() -
                              kernel_.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(device)) /
                             std::max<std::size_t>(locals_.size(), 1);
  }

  const Signature& signature() const override { return signature_; }

  void launch(std::span<const uint64_t> words, std::span<const int64_t> /*sizes*/,
              const LaunchAxes& grid, const LaunchAxes& block, int64_t shared) override {
    if (!locals_.empty() && shared == 0)
      throw ValueError(
          "shared is 0 but the kernel has a local pointer; pass the bytes that it needs");
    checked([&] {
      for (const cl_uint place : locals_) kernel_.setArg(place, cl::Local(shared));
      for (std::size_t i = 0; i < words.size(); ++i) {
        const Parameter& parameter = signature_.parameters[i];
        kernel_.setArg(places_[i],
                       parameter.is_pointer ? sizeof(cl_mem) : size_of(*parameter.dtype),
                       &words[i]);
      }
      session_.queue.enqueueNDRangeKernel(
          kernel_, cl::NullRange,
          cl::NDRange(grid[0] * block[0], grid[1] * block[1], grid[2] * block[2]),
          cl::NDRange(block[0], block[1], block[2]));
      session_.queue.flush();
    });
  }

 private:
  const Session& session_;
  cl::Kernel kernel_;
  std::vector<cl_uint> places_;
  std::vector<cl_uint> locals_;
  Signature signature_;
};

}  // namespace

cl::Kernel Session::build(const std::string& source, const std::string& name,
                          const std::string& options) const {
  const cl::Program program(context, source);
  const std::string start = message("kernel '", name, "' does not compile:\n");
  try {
    program.build(std::vector{device}, options.c_str());
  } catch (const cl::Error& error) {
    if (error.err() != CL_BUILD_PROGRAM_FAILURE && error.err() != CL_INVALID_BUILD_OPTIONS) throw;
    throw CompileError(start + program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device));
  }
  // PoCL can crash if it is asked for a kernel that is not there.
  const std::string names = message(";", program.getInfo<CL_PROGRAM_KERNEL_NAMES>(), ";");
  if (!names.contains(message(";", name, ";")))
    throw CompileError(start + "the source has no kernel of that name");
  return {program, name.c_str()};
}

std::shared_ptr<portable::DriverProgram> compile_for(const Session& session,
                                                     std::string_view source, std::string_view name,
                                                     const std::vector<std::string>& options) {
  std::string joined;
  for (const std::string& option : options) joined += option + " ";
  joined +=
      "-cl-kernel-arg-info";  // last, since PoCL crashes on a last option that lacks its value
  return checked([&] {
    return std::make_shared<UserKernel>(
        session, session.build(std::string(source), std::string(name), joined));
  });
}

}  // namespace nearmost::opencl
