// WGSL as a language for translated kernels.
//
// An array there has one type of element, and writing part of an element may write all of it. So a
// region's elements are the widest runs of words that it is never written in parts of, and bytes
// are written with atomics.
#include "backends/webgpu/language.hpp"

#include <algorithm>

#include "core/message.hpp"

namespace nearmost::webgpu {
namespace {

using translator::Binding;
using translator::Region;
using translator::Space;

constexpr int kWord = 4;

bool is_atomic(const Region& region) {
  const bool writes_bytes = region.narrowest_write > 0 && region.narrowest_write < kWord;
  return region.has_atomics || (writes_bytes && region.space != Space::thread);
}

int unit_of(const Region& region) {
  return std::max(region.narrowest_write > 0 ? region.narrowest_write : region.widest_access,
                  kWord);
}

std::string words_type(int bytes) {
  return bytes == kWord ? "u32" : message("vec", bytes / kWord, "<u32>");
}

std::string array_type(const Region& region) {
  return message("array<", is_atomic(region) ? "atomic<u32>" : words_type(unit_of(region)),
                 region.space == Space::device ? "" : message(", ", region.bytes / unit_of(region)),
                 ">");
}

/// One access, at `offset` bytes into a binding.
struct Access {
  const Binding& binding;
  const std::string& offset;
  int bytes;
  int unit = unit_of(*binding.region);

  std::string element(int i = 0) const {
    return message(binding.name, "[", offset, " / ", unit, "u + ", i, "u]");
  }

  std::string read(int i = 0) const {
    return is_atomic(*binding.region) ? "atomicLoad(&" + element(i) + ")" : element(i);
  }

  std::string lane(int i) const {
    return unit == kWord ? read() : message(read(), "[", offset, " % ", unit, "u / 4u + ", i, "u]");
  }

  std::string shift() const { return "(" + offset + " % 4u * 8u)"; }

  std::string load() const {
    if (bytes == unit) return read();
    if (bytes <= kWord) return bytes == kWord ? lane(0) : lane(0) + " >> " + shift();
    std::string parts;
    for (int i = 0; i < bytes / (bytes > unit ? unit : kWord); ++i)
      parts += (bytes > unit ? read(i) : lane(i)) + ", ";
    return message(words_type(bytes), "(", parts, ")");
  }

  std::string store(const std::string& value) const {
    const bool atomic = is_atomic(*binding.region);
    if (bytes < kWord) {
      const std::string others = message("~(", (1 << 8 * bytes) - 1, "u << ", shift(), ")");
      const std::string own = message("(", value, " << ", shift(), ")");
      return atomic ? message("atomicAnd(&", element(), ", ", others, "); atomicOr(&", element(),
                              ", ", own, ");")
                    : message(element(), " = (", element(), " & ", others, ") | ", own, ";");
    }
    std::string text;
    for (int i = 0; i < bytes / unit; ++i) {
      const std::string_view lanes =
          std::string_view("xyzw").substr(i * unit / kWord, unit / kWord);
      const std::string part = bytes == unit ? value : message(value, ".", lanes);
      text += atomic ? message("atomicStore(&", element(i), ", ", part, "); ")
                     : message(element(i), " = ", part, "; ");
    }
    return text;
  }
};

// llvmpipe ends every loop at once when a thread has taken 65,535 turns in all. This loop should
// take eight.
constexpr std::string_view kLoopCheck = R"(var product = 1u;
loop { product *= 3u; if (product >= (6561u ^ zero32)) { break; } }
if (product != 6561u) { was_cut_short = 1u; }
)";

}  // namespace

std::span<const std::pair<std::string_view, std::string_view>> Wgsl::kinds() const {
  static constexpr std::pair<std::string_view, std::string_view> kKinds[] = {
      {"bool", ""}, {"i32", "i"},  {"u32", "u"},      {"i64", "li"},    {"u64", "lu"},
      {"f32", "f"}, {"f64", "lf"}, {"vec2<u32>", ""}, {"vec4<u32>", ""}};
  return kKinds;
}

const std::map<std::string_view, std::string_view>& Wgsl::patterns() const {
  static const std::map<std::string_view, std::string_view> patterns{
      {"define", "let $0 = $1;"},
      {"declare", "var $0 = $1;"},
      {"loop", "loop {"},
      {"rejoin", ""},
      {"zero", "$T()"},
      {"convert", "$T($0)"},
      {"reinterpret", "bitcast<$T>($0)"},
      {"select", "select($2, $1, $0)"},
      {"join", "u64($0) | (u64($1) << 32u)"},
      {"two_words", "vec2($0, $1)"},
      {"four_words", "vec4($0, $1, $2, $3)"},
      {"abs", "abs($0)"},
      {"count_bits", "countOneBits($0)"},
      {"leading_zeros", "countLeadingZeros($0)"},
      {"byte_products", "dot4I8Packed($0, $1) + $2"},
      {"sync_group", "workgroupBarrier();"},
      {"sync_memory", "storageBarrier(); workgroupBarrier();"}};
  return patterns;
}

std::string Wgsl::word(int number) const {
  return message("words[", number / 4, "].", "xyzw"[number % 4]);
}

std::string Wgsl::access(std::string_view operation, const Binding& binding, int bytes,
                         const std::string& offset, const std::string& value) const {
  static const std::map<std::string_view, std::string_view> atomics{
      {"atomic_add", "atomicAdd"},
      {"atomic_min", "atomicMin"},
      {"atomic_max", "atomicMax"},
      {"atomic_xchg", "atomicExchange"}};
  const Access access{binding, offset, bytes};
  if (operation == "load") return access.load();
  if (operation == "store") return access.store(value);
  if (operation == "clear") return message(binding.name, " = ", array_type(*binding.region), "();");
  return message(atomics.at(operation), "(&", access.element(), ", ", value, ")");
}

std::string Wgsl::program(std::span<const Binding> bindings, int words, int threads,
                          const std::string& body) const {
  std::string outer = message("@group(0) @binding(0) var<uniform> words: array<vec4<u32>, ",
                              divide_up(words, 4), ">;\n");
  std::string inner;
  int buffers = 0;
  const auto bind = [&](bool may_change) {
    return message("@group(0) @binding(", ++buffers, ") var<storage, ",
                   may_change ? "read_write" : "read", "> ");
  };
  for (const Binding& each : bindings) {
    const std::string typed = message(each.name, ": ", array_type(*each.region), ";\n");
    if (each.region->space == Space::device) outer += bind(each.may_change) + typed;
    if (each.region->space == Space::group) outer += "var<workgroup> " + typed;
    if (each.region->space == Space::thread) inner += "var " + typed;
  }
  const bool checks = checks_loops(buffers);
  if (checks) outer += bind(true) + "was_cut_short: u32;\n";
  return message(outer, "@compute @workgroup_size(", threads, ")\n",
                 "fn run(@builtin(local_invocation_id) within: vec3<u32>,\n"
                 "       @builtin(workgroup_id) place: vec3<u32>,\n"
                 "       @builtin(num_workgroups) grid: vec3<u32>) {\n"
                 "let thread = within.x & ",
                 threads - 1,
                 "u;\n"
                 "let group = place.y * grid.x + place.x + ",
                 word(translator::kFirstGroupWord),
                 ";\n"
                 "if (group >= ",
                 word(translator::kEndGroupWord),
                 ") { return; }\n"
                 "let zero32 = ",
                 word(translator::kZeroWord),
                 ";\n"
                 "let zero64 = u64(zero32);\n",
                 inner, body, checks ? kLoopCheck : "", "}\n");
}

}  // namespace nearmost::webgpu
