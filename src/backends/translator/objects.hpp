// A kernel's objects while it is translated: reading, writing, copying and choosing between them.
//
// An object is a tree of *cells*, one for each scalar, unless it is in memory. A cell holds the
// last scalar that was written to it, so constants pass through variables, fields and calls. Only a
// cell that is written under a condition becomes a variable of the translated code. That is found
// out when the write is met, and the kernel is then translated again.
#pragma once

#include <deque>
#include <optional>
#include <set>

#include "backends/translator/arithmetic.hpp"
#include "backends/translator/regions.hpp"
#include "backends/translator/types.hpp"

namespace nearmost::translator {

/// Where an object is declared, and which of its scalars is meant.
using Origin = std::pair<const Token*, int>;

/// What earlier translations of a kernel found out.
struct Findings {
  std::set<Origin> variables;
  std::set<const Token*> arrays_in_memory;  ///< those that are indexed or pointed to at run time

  std::size_t size() const { return variables.size() + arrays_in_memory.size(); }
};

struct Cell {
  Scalar scalar;
  int region = kNoRegion;
  bool is_variable = false;
  std::size_t depth = 0;  ///< the frames that were open when it was made
  Origin origin{};
  int argument = -1;  ///< its place among the arguments, if it is one
};

/// What an expression stands for. A copy stands for the same object.
struct Value {
  enum class Form : uint8_t { nothing, cell, parts, memory, braces, type, function, lambda };

  Form form = Form::nothing;
  const Type* type = nullptr;
  Cell* cell = nullptr;                 ///< for `memory`, the address
  std::vector<Value>* parts = nullptr;  ///< for a function, its template's arguments
  const Token* token = nullptr;         ///< an array's declaration, or a lambda's parameters
  const std::vector<Declaration>* overloads = nullptr;
  Scope* scope = nullptr;             ///< around a function or lambda
  const Token* designator = nullptr;  ///< of an item in braces
};

/// A part of the code that is being translated.
struct Frame {
  enum class Form : uint8_t { branch, dead, loop, block };

  Form form = Form::branch;
  int label = 0;
  bool is_conditional = true;  ///< a block is, once it may have been left
  bool is_left = false;
};

class Objects {
 public:
  /// `at` follows the source, for messages.
  Objects(Code& code, Arithmetic& arithmetic, Findings& findings, const Token*& at)
      : code_(code), arithmetic_(arithmetic), findings_(findings), at_(at) {}

  Types types;
  Regions regions;
  std::deque<Frame> frames;

  Value make(Scalar scalar, const Type* type = nullptr, int region = kNoRegion);
  Value make(Value::Form form, const Type* type, std::vector<Value> parts);
  Value zero(const Type* type);
  /// The argument from that place on.
  Value argument(const Type* type, int place);
  /// A pointer to a new array of a group's or a thread's.
  Value allocate(Space space, const Type* element, int64_t count);
  /// The region of every pointer that is read from memory.
  int loaded_region();

  Scalar read(const Value& value);
  int64_t constant(const Value& value);
  /// A copy that later writes do not change.
  Value snapshot(const Value& value);
  /// A copy that may be written.
  Value declare(const Value& value, const Token* origin);
  /// Zeros, in variables.
  Value variables(const Type* type);
  Value convert(const Value& value, const Type* type);
  void write(const Value& to, const Value& from);
  /// `a` and `b` have one type.
  Value select(Scalar condition, const Value& a, const Value& b);

  Value part(const Value& whole, int64_t i);
  Value element(const Value& array, Scalar index);
  /// An array becomes a pointer to its first element.
  Value decay(const Value& value);
  Value advance(const Value& pointer, Scalar elements);
  Value dereference(const Value& pointer);
  Value address_of(const Value& object);
  /// Returns what a load or an atomic operation gives.
  Scalar access(std::string_view operation, const Value& object, int64_t offset, int64_t bytes,
                Scalar operand = {});

  /// Calls `visit(part, offset)` for each scalar of an object.
  void for_each_scalar(const Value& value, const std::function<void(const Value&, int64_t)>& visit,
                       int64_t offset = 0);

 private:
  /// `scalar(type, offset)` gives each of an object's scalars.
  Value assemble(const Type* type, const std::function<Value(const Type*, int64_t)>& scalar,
                 int64_t offset = 0);
  /// `word(offset)` gives the bytes from there to the end of their word.
  Scalar from_words(const Type* type, int64_t offset, const std::function<Scalar(int64_t)>& word);
  Scalar fit(Scalar scalar, const Type* type);
  Value load(const Value& object);
  void store(const Value& object, const Value& value);
  void write_cell(Cell& cell, const Value& from);
  void make_variable(Cell& cell, const Type* type);
  void join(int a, int b);

  Code& code_;
  Arithmetic& arithmetic_;
  Findings& findings_;
  const Token*& at_;
  std::deque<Cell> cells_;
  std::deque<std::vector<Value>> parts_;
  int loaded_region_ = kNoRegion;
};

}  // namespace nearmost::translator
