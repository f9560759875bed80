// What a kernel is translated to: statements on scalars, with no calls, records or pointers left.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "core/portable.hpp"

namespace nearmost::translator {

/// Of two numbers, arithmetic takes the later kind. The last two are runs of 32-bit words, as one
/// access moves them.
enum class Kind : uint8_t { boolean, i32, u32, i64, u64, f32, f64, two_words, four_words };

inline bool is_float(Kind kind) { return kind == Kind::f32 || kind == Kind::f64; }
inline bool is_wide(Kind kind) {
  return kind == Kind::i64 || kind == Kind::u64 || kind == Kind::f64;
}

/// A constant, or the name of a statement's result or of a variable.
struct Scalar {
  Kind kind = Kind::i32;
  uint64_t bits = 0;
  int name = -1;

  bool is_constant() const { return name < 0; }
  bool is(uint64_t value) const { return is_constant() && bits == value; }
};

struct Statement;
using Statements = std::vector<Statement>;

struct Statement {
  enum class Form : uint8_t {
    define,    ///< result = operation(operands)
    argument,  ///< result = `bytes` bytes of the arguments, from `label` on
    declare,   ///< a variable, with its first value
    assign,
    effect,  ///< a barrier
    access,  ///< of `bytes` bytes in region `label`. Operands: low half of address, address, value
    branch,
    loop,
    block,
    exit,  ///< from the loop or block of that label
  };

  Form form = Form::define;
  Scalar result{};
  std::string_view operation{};
  std::vector<Scalar> operands{};
  int label = 0;
  int bytes = 0;
  Statements body{};
  Statements otherwise{};

  bool exits(int from) const;
  /// Calls `visit` for it and all within it.
  void for_each(const std::function<void(const Statement&)>& visit) const;
};

/// Collects statements.
class Code {
 public:
  using Form = Statement::Form;

  Scalar name(Kind kind) { return {kind, 0, names_++}; }
  int label() { return names_++; }

  /// Returns the statement's result.
  Scalar add(Statement statement) { return current_.emplace_back(std::move(statement)).result; }
  void add(Statements statements);

  Scalar define(Kind kind, std::string_view operation, std::vector<Scalar> operands) {
    return add({Form::define, name(kind), operation, std::move(operands)});
  }
  Scalar declare(Scalar first) { return add({Form::declare, name(first.kind), {}, {first}}); }
  void assign(Scalar variable, Scalar value) { add({Form::assign, variable, {}, {value}}); }

  /// Returns what `write` adds, in place of adding it.
  Statements record(const std::function<void()>& write);

  /// Keeps in the block only what needs it: exits at its end go, and what is before the first one
  /// stays outside, where its results can still be named.
  void add_block(int label, Statements body);

  /// All that was added, without what has no effect.
  Statements finish();

 private:
  Statements current_;
  int names_ = 0;
};

}  // namespace nearmost::translator
