// A C++ file as tokens, and where its declarations are. Their insides are read only when used, so a
// file may also hold host code that the translator could not read.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/portable.hpp"

namespace nearmost::translator {

struct Token {
  std::string_view text;
  std::string_view file;
  int line = 0;
  int span = 0;  ///< from an opening bracket to its closing one

  bool operator==(std::string_view other) const { return text == other; }
  bool is_word() const;
  bool is_number() const;

  /// The token after this one, or after the brackets that it opens.
  const Token* after() const { return this + span + 1; }
  /// The first token from here on, outside brackets, that is `wanted` or that closes a bracket.
  const Token* find(std::string_view wanted) const;

  /// Throws DeviceError with this token's place.
  [[noreturn]] void refuse(std::string_view what) const;
};

/// The first token of each item in the parentheses or angle brackets that `open` starts, and then
/// the token after them.
std::vector<const Token*> items_in(const Token* open);

struct Declaration {
  enum class Form : uint8_t { record, enumeration, alias, function, variable };

  Form form = Form::variable;
  const Token* generics = nullptr;  ///< a template's `<`
  const Token* start = nullptr;
  const Token* name = nullptr;
  const Token* parameters = nullptr;  ///< a function's `(`
  const Token* body = nullptr;
};

struct Declarations {
  /// An operator goes by its first character.
  std::map<std::string_view, std::vector<Declaration>> by_name;
  std::vector<Declaration> fields;  ///< of a record, in order
  std::optional<Declaration> constructor;

  /// Adds those from `at` to the brace that closes them. Namespaces make no difference.
  void add(const Token* at, bool in_record);
};

/// No macro counts as defined. Words that cannot change what a correct program does, such as
/// `const`, are left out, and so is `std::`.
struct Source {
  Source(std::string_view name, std::string_view text);

  std::vector<Token> tokens;               ///< the last is a closing brace
  std::vector<std::string_view> includes;  ///< without folders or endings
};

std::string_view stem_of(std::string_view path);

}  // namespace nearmost::translator
