// Spells a translation's statements, in what the two languages have in common and their patterns.
#include "backends/translator/language.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "core/message.hpp"

namespace nearmost::translator {
namespace {

using Form = Statement::Form;
using Texts = std::vector<std::string>;

const std::map<std::string_view, std::string_view> kCommonPatterns{{"copy", "$0"},
                                                                   {"not", "!$0"},
                                                                   {"negate", "-$0"},
                                                                   {"x", "$0.x"},
                                                                   {"y", "$0.y"},
                                                                   {"z", "$0.z"},
                                                                   {"w", "$0.w"},
                                                                   {"min", "min($0, $1)"},
                                                                   {"max", "max($0, $1)"},
                                                                   {"sqrt", "sqrt($0)"},
                                                                   {"exp2", "exp2($0)"},
                                                                   {"log2", "log2($0)"},
                                                                   {"thread", "thread"},
                                                                   {"group", "group"},
                                                                   {"zero32", "zero32"},
                                                                   {"zero64", "zero64"},
                                                                   {"fma", "fma($0, $1, $2)"}};

bool has_barrier(const Statement& statement) {
  bool found = false;
  statement.for_each([&](const Statement& each) { found |= each.form == Form::effect; });
  return found;
}

bool is_wide_comparison(const Statement& statement) {
  return (statement.operation == "<" || statement.operation == "<=") &&
         statement.operands[0].kind == Kind::i64;
}

class Speller {
 public:
  Speller(const Translation& translation, const Language& language, Floats floats,
          std::span<const Paging> paging, int page_bits)
      : translation_(translation),
        language_(language),
        floats_(floats),
        bindings_(bindings_of(translation, paging)),
        page_bits_(page_bits) {}

  std::string program() {
    write(translation_.statements);
    return language_.program(bindings_, first_tag() + buffers_before(bindings_.end()),
                             translation_.threads, text_);
  }

 private:
  int first_tag() const { return kLeadingWords + static_cast<int>(translation_.words.size()); }

  int buffers_before(std::vector<Binding>::const_iterator end) const {
    return static_cast<int>(std::count_if(bindings_.cbegin(), end, [](const Binding& each) {
      return each.region->space == Space::device;
    }));
  }

  Kind held_as(Kind kind) const {
    return kind == Kind::f64 && !floats_.has_float64 ? Kind::u64 : kind;
  }

  std::string fill(std::string_view operation, Kind kind, const Texts& operands) const {
    const auto& patterns =
        language_.patterns().contains(operation) ? language_.patterns() : kCommonPatterns;
    if (!patterns.contains(operation))
      return operands.at(0) + " " + std::string(operation) + " " + operands.at(1);
    const std::string_view pattern = patterns.at(operation);
    std::string text;
    for (std::size_t i = 0; i < pattern.size(); ++i) {
      if (pattern[i] != '$') {
        text += pattern[i];
      } else if (pattern[++i] == 'T') {
        text += language_.kinds()[static_cast<int>(held_as(kind))].first;
      } else {
        text += operands.at(pattern[i] - '0');
      }
    }
    return text;
  }

  /// Zero, infinity and NaN are made at run time, since WGSL has no literals for some and may drop
  /// a sum with the other.
  std::string float_literal(Scalar constant, std::string_view ending) const {
    const bool is_double = constant.kind == Kind::f64;
    const auto single = from_bits<float>(static_cast<uint32_t>(constant.bits));
    const double value = is_double ? from_bits<double>(constant.bits) : single;
    if (!(is_double ? std::isnormal(value) : std::isnormal(single))) {
      const std::string bits = text_of({is_double ? Kind::u64 : Kind::u32, constant.bits});
      return fill("reinterpret", constant.kind, {bits + (is_double ? " ^ zero64" : " ^ zero32")});
    }
    char digits[32];
    char* end = std::to_chars(digits, std::end(digits), value, std::chars_format::scientific).ptr;
    return message("(", std::string_view(digits, end), ending, ")");
  }

  std::string text_of(Scalar scalar) const {
    if (!scalar.is_constant()) return std::string(1, 't').append(std::to_string(scalar.name));
    const Kind kind = held_as(scalar.kind);
    const std::string_view ending = language_.kinds()[std::to_underlying(kind)].second;
    if (kind == Kind::boolean) return scalar.bits != 0 ? "true" : "false";
    if (is_float(kind)) return float_literal(scalar, ending);
    if ((kind == Kind::i32 && scalar.bits > INT32_MAX) ||
        (kind == Kind::i64 && scalar.bits > INT64_MAX))
      return fill("convert", kind, {text_of({is_wide(kind) ? Kind::u64 : Kind::u32, scalar.bits})});
    return std::to_string(scalar.bits) + std::string(ending);
  }

  void line(const std::string& text) { text_ += text + "\n"; }

  void define(std::string_view how, Scalar result, const std::string& value) {
    line(fill(how, result.kind, {text_of(result), value}));
  }

  void write(const Statements& list) {
    for (const Statement& statement : list) write(statement);
    if (&list != &translation_.statements && ends_apart(list)) line(fill("rejoin", {}, {}));
  }

  /// Whether a group's threads branch after their last barrier, and all come to the list's end.
  bool ends_apart(const Statements& list) const {
    const auto tail = std::ranges::find_last_if(list, has_barrier);
    const auto branches = [](const Statement& each) {
      return !each.body.empty() || !each.otherwise.empty();
    };
    const auto leaves = [&](const Statement& each) {
      return std::ranges::any_of(open_, [&](int label) { return each.exits(label); });
    };
    return std::ranges::any_of(tail, branches) && std::ranges::none_of(tail, leaves);
  }

  void write(const Statement& statement) {
    const Scalar result = statement.result;
    Texts operands;
    for (const Scalar& operand : statement.operands) operands.push_back(text_of(operand));
    switch (statement.form) {
      case Form::define:
        if (language_.hides_wide_comparisons() && is_wide_comparison(statement))
          operands[0] = "(" + operands[0] + " + " + fill("convert", Kind::i64, {"zero64"}) + ")";
        return define("define", result, fill(statement.operation, result.kind, operands));
      case Form::argument:
        return define("define", result, language_.word(kLeadingWords + statement.label));
      case Form::declare:
        return define("declare", result, operands[0]);
      case Form::assign:
        return line(text_of(result) + " = " + operands[0] + ";");
      case Form::effect:
        return line(fill(statement.operation, result.kind, operands));
      case Form::access:
        return write_access(statement, operands);
      case Form::branch:
        line("if (" + operands[0] + ") {");
        write(statement.body);
        if (!statement.otherwise.empty()) line("} else {");
        write(statement.otherwise);
        return line("}");
      case Form::exit:
        if (statement.label != open_.back()) line(flag_of(statement.label) + " = true;");
        return line("break;");
      default:
        return write_loop(statement);
    }
  }

  std::string flag_of(int label) const { return text_of({Kind::boolean, 0, label}); }

  /// Neither language can leave two loops at once, so the inner one sets the outer one's flag. A
  /// block is a loop of one turn.
  void write_loop(const Statement& loop) {
    define("declare", {Kind::boolean, 0, loop.label}, "false");
    line(fill("loop", {}, {}));
    open_.push_back(loop.label);
    write(loop.body);
    open_.pop_back();
    line(loop.form == Form::block && loop.body.back().form != Form::exit ? "break; }" : "}");
    for (const int outer : open_) {
      if (loop.exits(outer)) line("if (" + flag_of(outer) + ") { break; }");
    }
  }

  void write_access(const Statement& access, const Texts& operands) {
    const auto is_own = [&](const Binding& each) {
      return each.region == &translation_.regions[access.label];
    };
    const auto first = std::ranges::find_if(bindings_, is_own);
    const auto end = std::find_if_not(first, bindings_.end(), is_own);
    const bool has_result = !access.result.is_constant();
    const auto spelled = [&](const Binding& binding, const std::string& offset) {
      return language_.access(access.operation, binding, access.bytes, offset, operands[2]);
    };
    if (end - first == 1) {
      const std::string text = spelled(*first, operands[0]);
      return has_result ? define("define", access.result, text) : line(text);
    }
    if (has_result) define("declare", access.result, fill("zero", access.result.kind, {}));
    const std::string offset =
        message("(", operands[0], " & ", (uint64_t{1} << page_bits_) - 1, "u)");
    const std::string tag =
        fill("convert", Kind::u32, {message("(", operands[1], " >> ", page_bits_, "u)")});
    for (auto page = first; page != end; ++page) {
      const std::string text = spelled(*page, offset);
      line(message("if (", tag, " == ", language_.word(first_tag() + buffers_before(page)), ") { ",
                   has_result ? text_of(access.result) + " = " + text + ";" : text, " }"));
    }
  }

  const Translation& translation_;
  const Language& language_;
  Floats floats_;
  std::vector<Binding> bindings_;
  int page_bits_;
  std::vector<int> open_;  ///< the labels of the loops around the statement
  std::string text_;
};

}  // namespace

std::vector<Binding> bindings_of(const Translation& translation, std::span<const Paging> paging) {
  std::vector<Binding> bindings;
  for (std::size_t i = 0; i < paging.size(); ++i) {
    for (int page = 0; page < paging[i].pages; ++page) {
      bindings.push_back(
          {message("b", bindings.size()), &translation.regions[i], paging[i].may_change});
    }
  }
  return bindings;
}

std::string spell(const Translation& translation, const Language& language, Floats floats,
                  std::span<const Paging> paging, int page_bits) {
  return Speller(translation, language, floats, paging, page_bits).program();
}

}  // namespace nearmost::translator
