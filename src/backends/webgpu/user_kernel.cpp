// A user's kernel in WGSL. wgpu does not say what a module declares, so that is read from its text.
#include "backends/webgpu/user_kernel.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <regex>

namespace nearmost::webgpu {
namespace {

/// With each run of spaces and comments as one space.
std::string without_comments(std::string_view source) {
  std::string text;
  int depth = 0;
  for (std::size_t i = 0; i < source.size(); ++i) {
    const std::string_view rest = source.substr(i);
    const bool opens = rest.starts_with("/*");
    const bool closes = depth > 0 && rest.starts_with("*/");
    const bool is_line = depth == 0 && rest.starts_with("//");
    const bool is_blank =
        depth > 0 || opens || is_line || std::isspace(static_cast<unsigned char>(rest[0])) != 0;
    if (!is_blank || !text.ends_with(' ')) text += is_blank ? ' ' : rest[0];
    depth += (opens ? 1 : 0) - (closes ? 1 : 0);
    i += is_line ? std::min(rest.find('\n'), rest.size()) : (opens || closes ? 1 : 0);
  }
  return text;
}

Parameter parameter_of(const std::string& type, bool is_storage) {
  static const std::map<std::string, DType> types{{"f32", DType::float32}, {"f16", DType::float16},
                                                  {"f64", DType::float64}, {"i32", DType::int32},
                                                  {"u32", DType::uint32},  {"i64", DType::int64},
                                                  {"u64", DType::uint64}};
  static const std::regex element(R"((?:array ?< ?)?(?:atomic ?< ?)?(\w+) ?(?:[,>].*)?)");
  std::smatch match;
  const bool is_plain = std::regex_match(type, match, element) && types.contains(match[1]) &&
                        (is_storage || type == match[1]);
  return {type, is_storage, is_plain ? std::optional(types.at(match[1])) : std::nullopt};
}

std::map<uint32_t, std::pair<WGPUBufferBindingType, Parameter>> variables_of(
    const std::string& text) {
  static const std::regex variable(
      R"(@binding ?\( ?(\d{1,4})[ui]? ?\) ?(?:@\w+ ?\([^)]*\) ?)*var ?< ?(storage|uniform)([^>]*)>[^:]*: ?([^;]*?) ?;)");
  std::map<uint32_t, std::pair<WGPUBufferBindingType, Parameter>> found;
  for (std::sregex_iterator each(text.begin(), text.end(), variable), end; each != end; ++each) {
    const std::smatch& match = *each;
    const bool is_storage = match[2] == "storage";
    const auto storage = match.str(3).contains("read_write")
                             ? WGPUBufferBindingType_Storage
                             : WGPUBufferBindingType_ReadOnlyStorage;
    found[std::stoul(match[1])] = {is_storage ? storage : WGPUBufferBindingType_Uniform,
                                   parameter_of(match[4], is_storage)};
  }
  return found;
}

/// Nothing unless it is written as numbers.
std::optional<LaunchAxes> block_of(const std::string& text, const std::string& name) {
  static const std::regex entry(
      R"(@workgroup_size ?\( ?(\d{1,6})[ui]? ?(?:, ?(\d{1,6})[ui]? ?)?(?:, ?(\d{1,6})[ui]? ?)?\) ?(?:@compute )?fn (\w+))");
  for (std::sregex_iterator each(text.begin(), text.end(), entry), end; each != end; ++each) {
    const auto length = [&](int axis) {
      return (*each)[axis].matched ? std::stol((*each)[axis]) : 1;
    };
    if ((*each)[4] == name) return LaunchAxes{length(1), length(2), length(3)};
  }
  return std::nullopt;
}

WGPUConstantEntry constant_of(std::string_view option) {
  const std::size_t sign = option.find('=');
  double value = 0;
  const char* end = option.data() + option.size();
  if (sign == std::string_view::npos || sign + 1 == option.size() ||
      std::from_chars(option.data() + sign + 1, end, value).ptr != end)
    throw CompileError(
        message("an option is '", option, "'; for WGSL pass an override as name=number"));
  return {nullptr, view_of(option.substr(0, sign)), value};
}

class UserKernel final : public portable::DriverProgram {
 public:
  UserKernel(Session& session, Signature signature, std::vector<Socket> sockets, Pipeline pipeline)
      : session_(session),
        signature_(std::move(signature)),
        sockets_(std::move(sockets)),
        pipeline_(std::move(pipeline)) {}

  const Signature& signature() const override { return signature_; }

  /// It has a submission to itself, so that an error of its own loses no other work.
  void launch(std::span<const uint64_t> words, std::span<const int64_t> sizes,
              const LaunchAxes& grid, const LaunchAxes& /*block*/, int64_t /*shared*/) override {
    refuse_aliases(words);
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (signature_.parameters[i].is_pointer && sizes[i] == 0)
        throw ValueError(
            message("argument ", i, " is empty, and WebGPU cannot bind an empty array"));
    }
    session_.submit();
    std::vector<WGPUBindGroupEntry> entries;
    for (std::size_t i = 0; i < words.size(); ++i) {
      const auto [binding, kind] = sockets_[i];
      entries.push_back(
          kind == WGPUBufferBindingType_Uniform
              ? session_.uniform(binding, std::as_bytes(words.subspan(i, 1)))
              : Session::storage(binding, from_bits<void*>(words[i]), round_up(sizes[i], 4)));
    }
    session_.dispatch(pipeline_, entries, grid);
    session_.submit();
  }

 private:
  void refuse_aliases(std::span<const uint64_t> words) const {
    for (std::size_t i = 0; i < words.size(); ++i) {
      for (std::size_t j = 0; j < words.size(); ++j) {
        if (words[i] == words[j] && sockets_[i].second == WGPUBufferBindingType_ReadOnlyStorage &&
            sockets_[j].second == WGPUBufferBindingType_Storage)
          throw ValueError(message(
              "arguments ", i, " and ", j,
              " are one array, which WebGPU cannot bind both as read and as read_write; copy it"));
      }
    }
  }

  Session& session_;
  Signature signature_;
  std::vector<Socket> sockets_;
  Pipeline pipeline_;
};

}  // namespace

std::shared_ptr<portable::DriverProgram> compile_for(Session& session, const WGPULimits& limits,
                                                     std::string_view source, std::string_view name,
                                                     const std::vector<std::string>& options) {
  const std::string text = without_comments(source);
  const int64_t groups = limits.maxComputeWorkgroupsPerDimension;
  Signature signature{
      .parameters = {},
      .largest_grid = {groups, groups, groups},
      .largest_block = {limits.maxComputeWorkgroupSizeX, limits.maxComputeWorkgroupSizeY,
                        limits.maxComputeWorkgroupSizeZ},
      .most_threads = limits.maxComputeInvocationsPerWorkgroup,
      .fixed_block = block_of(text, std::string(name))};
  std::vector<Socket> sockets;
  for (const auto& [binding, variable] : variables_of(text)) {
    sockets.emplace_back(binding, variable.first);
    signature.parameters.push_back(variable.second);
  }
  std::vector<WGPUConstantEntry> constants(options.size());
  std::ranges::transform(options, constants.begin(), constant_of);
  Pipeline pipeline = session.build(source, name, sockets, constants);
  return std::make_shared<UserKernel>(session, signature, sockets, std::move(pipeline));
}

}  // namespace nearmost::webgpu
