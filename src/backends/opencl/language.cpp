// OpenCL C 1.2, as a language for translated kernels.
#include "backends/opencl/language.hpp"

#include <array>
#include <bit>

#include "core/message.hpp"

namespace nearmost::opencl {
namespace {

using translator::Binding;
using translator::Space;

/// In the order of ByteProducts. Where a compiler lacks one, the bytes are unpacked.
constexpr auto kByteProducts = std::to_array<std::string_view>({
    "",
    R"(#if defined(cl_khr_integer_dot_product) && defined(__opencl_c_integer_dot_product_input_4x8bit_packed)
  return sum + dot_4x8packed_ss_int(a, b);
#endif)",
    R"(asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;)",
    R"(#if __has_builtin(__builtin_amdgcn_sudot4)
  return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#elif __has_builtin(__builtin_amdgcn_sdot4)
  return __builtin_amdgcn_sdot4(a, b, sum, false);
#endif)",
});
constexpr std::string_view kUnpackedProducts = R"(
  const int4 each = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
  return sum + each.x + each.y + each.z + each.w;
}
)";

std::string_view space_of(const Binding& binding) {
  const Space space = binding.region->space;
  return space == Space::device ? "global" : (space == Space::group ? "local" : "private");
}

}  // namespace

// Nothing is fused unasked, so that one formula gives the same bits in every kernel.
OpenClC::OpenClC(bool has_float64, ByteProducts byte_products, bool needs_rejoining)
    : preamble_(message(has_float64 ? "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" : "",
                        "#define REJOIN ", needs_rejoining ? "barrier(CLK_LOCAL_MEM_FENCE);" : "",
                        "\n#pragma OPENCL FP_CONTRACT OFF\n"
                        "int byte_products(uint a, uint b, int sum) {\n",
                        kByteProducts.at(static_cast<std::size_t>(byte_products)),
                        kUnpackedProducts)) {}

std::span<const std::pair<std::string_view, std::string_view>> OpenClC::kinds() const {
  static constexpr std::pair<std::string_view, std::string_view> kKinds[] = {
      {"bool", ""},   {"int", ""},    {"uint", "u"}, {"long", "l"}, {"ulong", "ul"},
      {"float", "f"}, {"double", ""}, {"uint2", ""}, {"uint4", ""}};
  return kKinds;
}

const std::map<std::string_view, std::string_view>& OpenClC::patterns() const {
  static const std::map<std::string_view, std::string_view> patterns{
      {"define", "const $T $0 = $1;"},
      {"declare", "$T $0 = $1;"},
      {"loop", "for (;;) {"},
      {"rejoin", "REJOIN"},
      {"zero", "($T)(0)"},
      {"convert", "($T)$0"},
      {"reinterpret", "as_$T($0)"},
      {"select", "$0 ? $1 : $2"},
      {"join", "upsample($1, $0)"},
      {"two_words", "(uint2)($0, $1)"},
      {"four_words", "(uint4)($0, $1, $2, $3)"},
      {"min", "fmin($0, $1)"},
      {"max", "fmax($0, $1)"},
      {"abs", "fabs($0)"},
      {"count_bits", "popcount($0)"},
      {"leading_zeros", "clz($0)"},
      {"byte_products", "byte_products($0, $1, $2)"},
      {"sync_group", "barrier(CLK_LOCAL_MEM_FENCE);"},
      {"sync_memory", "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"}};
  return patterns;
}

std::string OpenClC::word(int number) const { return message("words.at[", number, "]"); }

std::string OpenClC::access(std::string_view operation, const Binding& binding, int bytes,
                            const std::string& offset, const std::string& value) const {
  static constexpr std::array kTypes{"uchar", "ushort", "uint", "uint2", "uint4"};
  if (operation == "clear")
    return message("for (int i = 0; i < ", binding.region->bytes / 16, "; ++i) ", binding.name,
                   "[i] = 0;");
  const std::string_view constant = operation == "load" ? "const " : "";
  const std::string address =
      message("(", constant, space_of(binding), " ", kTypes.at(std::countr_zero<unsigned>(bytes)),
              "*)((", constant, space_of(binding), " char*)", binding.name, " + ", offset, ")");
  if (operation == "load") return "*" + address;
  if (operation == "store") return message("*", address, " = ", value, ";");
  return message(operation, "(", address, ", ", value, ")");
}

std::string OpenClC::program(std::span<const Binding> bindings, int words, int threads,
                             const std::string& body) const {
  std::string parameters;
  std::string arrays;
  for (const Binding& each : bindings) {
    if (each.region->space != Space::device) {
      arrays += message(space_of(each), " uint4 ", each.name, "[", each.region->bytes / 16, "];\n");
    } else {
      parameters +=
          (each.may_change ? ", global char* " : ", const global char* restrict ") + each.name;
    }
  }
  return message(preamble_, "typedef struct { uint at[", words, "]; } Words;\n",
                 "kernel __attribute__((reqd_work_group_size(", threads, ", 1, 1)))\n",
                 "void run(const Words words", parameters, ") {\n", arrays,
                 "const uint thread = get_local_id(0);\n"
                 "const uint group = get_group_id(0) + ",
                 word(translator::kFirstGroupWord),
                 ";\n"
                 "const uint zero32 = 0;\n"
                 "const ulong zero64 = 0;\n",
                 body, "}\n");
}

}  // namespace nearmost::opencl
