// A C++ file as tokens, and where its declarations are.
#include "backends/translator/source.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/message.hpp"
#include "nearmost/error.hpp"

namespace nearmost::translator {
namespace {

constexpr auto kIgnored =
    std::to_array<std::string_view>({"const", "constexpr", "explicit", "inline", "typename",
                                     "NEARMOST_SHARED", "NEARMOST_EITHER_SIDE", "NEARMOST_KERNEL"});
// `>` stays alone, since it may close a template.
constexpr auto kLongSigns =
    std::to_array<std::string_view>({"<<=", "::", "->", "++", "--", "<<", "<=", "==", "!=", "&&",
                                     "||", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^="});

bool is_in_word(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }
bool is_one_of(std::string_view text, std::string_view signs) {
  return text.size() == 1 && signs.contains(text[0]);
}

std::size_t number_length(std::string_view rest) {
  const std::string_view exponent = rest.starts_with("0x") ? "pP" : "eE";
  std::size_t end = 1;
  while (is_in_word(rest[end]) || is_one_of(rest.substr(end, 1), ".'") ||
         (is_one_of(rest.substr(end, 1), "+-") && is_one_of(rest.substr(end - 1, 1), exponent)))
    ++end;
  return end;
}

/// Of the token, comment or directive with which `rest` starts.
std::size_t length_of(std::string_view rest) {
  if (rest.starts_with("//") || rest[0] == '#') {
    std::size_t end = rest.find('\n');
    while (rest[end - 1] == '\\') end = rest.find('\n', end + 1);
    return end;
  }
  if (rest.starts_with("/*")) return rest.find("*/") + 2;
  if (rest[0] == '"' || rest[0] == '\'') return rest.find(rest[0], 1) + 1;
  if (rest.starts_with("std::")) return 5;
  if (std::isdigit(rest[0]) != 0) return number_length(rest);
  if (is_in_word(rest[0])) return std::ranges::find_if_not(rest, is_in_word) - rest.begin();
  const auto* sign = std::ranges::find_if(
      kLongSigns, [&](std::string_view each) { return rest.starts_with(each); });
  return sign != kLongSigns.end() ? sign->size() : 1;
}

bool is_ignored(std::string_view text) {
  return std::isspace(text[0]) != 0 || text.starts_with("//") || text.starts_with("/*") ||
         text == "std::" || (text[0] == '#' && text != "#pragma unroll") ||
         std::ranges::contains(kIgnored, text);
}

void match_brackets(std::vector<Token>& tokens) {
  std::vector<Token*> open;
  for (Token& token : tokens) {
    if (is_one_of(token.text, "([{")) open.push_back(&token);
    if (!is_one_of(token.text, ")]}")) continue;
    if (open.empty()) token.refuse("a bracket closes nothing");
    open.back()->span = static_cast<int>(&token - open.back());
    open.pop_back();
  }
}

/// Reads a function from its parameters on, and returns the token after it.
const Token* finish_function(Declaration& function) {
  const Token* at = function.parameters->after();
  while (*at != "{" && *at != ";") at = at->after();
  if (*at == "{") function.body = at;
  return at->after();
}

const Token* read_declaration(const Token* at, Declaration& found) {
  using Form = Declaration::Form;
  if (*at == "struct" || *at == "class" || *at == "enum" || *at == "using") {
    found.form = *at == "enum" ? Form::enumeration : (*at == "using" ? Form::alias : Form::record);
    found.name = at[1] == "alignas" ? at[2].after() : at + (*at == "enum" ? 2 : 1);
    const Token* end = at->find(";");
    if (at->find("{") < end) found.body = at->find("{");
    return end + 1;
  }
  while (!is_one_of(at->text, "(={[;") && *at != "operator") at = at->after();
  found.name = *at == "operator" ? at + 1 : at - 1;
  if (*at != "(" && *at != "operator") return at->find(";") + 1;
  found.form = Form::function;
  found.parameters = found.name->after();
  return finish_function(found);
}

}  // namespace

bool Token::is_word() const { return is_in_word(text[0]) && !is_number(); }
bool Token::is_number() const { return std::isdigit(text[0]) != 0; }

const Token* Token::find(std::string_view wanted) const {
  const Token* at = this;
  while (*at != wanted && !is_one_of(at->text, ")]}")) at = at->after();
  return at;
}

void Token::refuse(std::string_view what) const {
  throw DeviceError(
      message("a kernel cannot be translated: ", file, ", line ", line, ", at ", text, ": ", what));
}

std::vector<const Token*> items_in(const Token* open) {
  std::vector<const Token*> items;
  const Token* at = open + 1;
  for (int depth = 0; *at != ")" && (depth > 0 || *at != ">"); at = at->after()) {
    if (at == open + 1 || (depth == 0 && at[-1] == ",")) items.push_back(at);
    depth += *at == "<" ? 1 : (*at == ">" ? -1 : 0);
  }
  items.push_back(at + 1);
  return items;
}

void Declarations::add(const Token* at, bool in_record) {
  while (*at != "}") {
    if (*at == "namespace") {
      add(at->find("{") + 1, false);
      at = at->find("{")->after();
      continue;
    }
    if (at[1] == ":") {  // public or private
      at += 2;
      continue;
    }
    Declaration found;
    if (*at == "template") at = items_in(found.generics = at + 1).back();
    const bool is_static = *at == "static";
    found.start = at + (is_static ? 1 : 0);
    at = read_declaration(found.start, found);
    const bool needs_body =
        found.form != Declaration::Form::variable && found.form != Declaration::Form::alias;
    if ((needs_body && found.body == nullptr) || found.name[-1] == "::") continue;
    if (found.name == found.start) {
      constructor = found;
    } else if (in_record && !is_static && found.form == Declaration::Form::variable) {
      fields.push_back(found);
    } else {
      by_name[found.name->text].push_back(found);
    }
  }
}

Source::Source(std::string_view name, std::string_view text) {
  std::vector<bool> is_taken;  // by open condition
  for (int line = 1; !text.empty();) {
    const std::string_view word = text.substr(0, length_of(text));
    text.remove_prefix(word.size());
    line += static_cast<int>(std::ranges::count(word, '\n'));
    if (word.starts_with("#if")) is_taken.push_back(word.starts_with("#ifndef"));
    if (word.starts_with("#else")) is_taken.back().flip();
    if (word.starts_with("#endif")) is_taken.pop_back();
    if (std::ranges::contains(is_taken, false)) continue;
    if (word.starts_with("#include \"")) includes.push_back(stem_of(word));
    if (!is_ignored(word)) tokens.push_back({word, name, line});
  }
  match_brackets(tokens);
  tokens.push_back({"}", name});
}

std::string_view stem_of(std::string_view path) {
  path = path.substr(path.rfind('/') + 1);
  return path.substr(0, path.find('.'));
}

}  // namespace nearmost::translator
