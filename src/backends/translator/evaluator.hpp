// Reads a kernel's tokens as if to run it, and writes down what is left to do on the device.
//
// Every call is inlined, and templates are bound as they are called. The host's compiler checks
// the same source, so this takes it for correct, and only says where it leaves the subset that
// docs/portable-kernels.md lists.
#pragma once

#include <span>

#include "backends/translator/objects.hpp"
#include "backends/translator/translation.hpp"

namespace nearmost::translator {

struct Scope {
  Scope* outer = nullptr;
  const Declarations* declarations = nullptr;
  std::vector<std::pair<std::string_view, Value>> names{};
  Value self{};  ///< in a member function
};

class Evaluator {
 public:
  Evaluator(const Declarations& declarations, const Request& request, Findings& findings);

  Translation run();

 private:
  using Values = std::vector<Value>;

  /// Reads elsewhere, in another scope, for as long as it lives.
  class Detour {
   public:
    Detour(Evaluator& evaluator, const Token* at, Scope* scope);
    Detour(const Detour&) = delete;
    Detour& operator=(const Detour&) = delete;
    ~Detour();

   private:
    Evaluator& evaluator_;
    const Token* at_;
    Scope* scope_;
    bool in_angles_;
  };

  /// What stands between a type and its initializer. The type is null for `auto`.
  struct Declarator {
    const Type* type = nullptr;
    bool is_reference = false;
    const Token* name = nullptr;
  };

  /// A call that is being inlined.
  struct Activation {
    std::size_t frame = 0;
    Declarator returned{};
    Value result{};
    Statements variables{};  ///< those of its result, if it returns under a condition
  };

  /// The frames that `break` and `continue` leave.
  struct Exits {
    std::size_t all = 0;
    std::size_t turn = 0;
  };

  // names.cpp
  bool takes(std::string_view text);
  void expect(std::string_view text);
  Scope* open_scope(Scope* outer) { return &scopes_.emplace_back(Scope{outer}); }
  /// Reads a name and any template arguments. With `owner`, it is one of that scope's own.
  Value read_name(Scope* owner = nullptr, const Value& object = {});
  Value resolve(const std::vector<Declaration>& found, Scope* scope, const Value& object);
  Values read_template_arguments();
  Scope* bind_template(const Declaration& declaration, Scope* outer, const Values& arguments);
  const Type* record_of(const Declaration& declaration, Scope* outer, const Values& arguments);
  const Type* enumeration_of(const Declaration& declaration, Scope* outer);
  /// Null, having read nothing, if no type starts here.
  const Type* read_type();
  Declarator read_declarator(const Type* base);

  // expressions.cpp
  Value expression();
  Value assignment();
  Value conditional();
  Value binary(int least_precedence);
  Value unary();
  Value postfix(Value value);
  Value primary();
  Value cast();
  Value number();
  /// An expression, or a list in braces.
  Value initializer();
  /// Between the brackets that open here.
  Values read_list();
  Value operate(std::string_view sign, const Value& a, const Value& b);
  Value choose(Scalar condition, const std::function<Value()>& first,
               const std::function<Value()>& second);
  const Type* common_type(const Value& a, const Value& b);
  /// Reads an expression for its type alone.
  Value unevaluated(const std::function<Value()>& read);
  Scalar truth(const Value& value);

  // calls.cpp
  Value call(const Value& callee, const Values& arguments);
  Value call_member(const Value& object, std::string_view name, const Values& arguments);
  Scalar call_library(std::string_view name, const std::vector<Scalar>& arguments);
  const Declaration& choose_overload(const Value& callee, const Values& arguments);
  void bind_parameters(const Token* parameters, const Token* generics, const Values& arguments);
  void deduce(const Token* parameter, const Token* generics, const Value& argument);
  Value run_body(const Token* body, const Declarator& returned);
  void give_back(const Value& value);
  Value initialize(const Type* type, const Value& from);
  Value aggregate(const Type* type, const Values& items);
  Value construct(const Type* type, const Values& arguments);
  /// Gives a name to a copy of the value, or for a reference to the value itself.
  void bind(const Declarator& declarator, const Value& value);

  // intrinsics.cpp
  /// Reads a call of one of the names that the translator itself provides.
  std::optional<Value> intrinsic();
  Value native(const Type* result);
  Value know(const Value& value);

  // statements.cpp
  void statement();
  void skip_statement();
  void compound();
  bool declaration();
  void declare_array(const Declarator& declarator, const Value& first);
  void if_statement();
  void loop_statement(bool is_unrolled);
  void switch_statement();
  Statements within(Frame::Form form, const std::function<void()>& write);
  void in_block(const std::function<void(std::size_t frame)>& write);
  bool is_conditional_since(std::size_t frame) const;
  void leave(std::size_t frame);

  const Request& request_;
  Findings& findings_;
  const Token* at_ = nullptr;
  Code code_;
  Arithmetic arithmetic_;
  Objects objects_;
  std::deque<Scope> scopes_;
  std::deque<Declarations> members_;
  Scope* globals_;
  Scope* scope_;
  bool in_angles_ = false;  ///< so that `>` is no operator
  bool has_left_ = false;   ///< so that the code that follows cannot be reached
  Activation* activation_ = nullptr;
  Exits exits_;
  std::map<std::pair<const Token*, std::vector<uint64_t>>, const Type*> records_;
  std::map<std::pair<const Token*, const Type*>, Value> group_arrays_;
  std::vector<Assumption> assumptions_;
};

}  // namespace nearmost::translator
