// Statements. A branch whose condition is constant is taken here, and the other is never read.
#include <algorithm>
#include <utility>

#include "backends/translator/evaluator.hpp"

namespace nearmost::translator {
namespace {

// A longer array would not stay in registers.
constexpr int64_t kMostCells = 64;

}  // namespace

Statements Evaluator::within(Frame::Form form, const std::function<void()>& write) {
  objects_.frames.push_back({form, code_.label()});
  Statements written = code_.record(write);
  objects_.frames.pop_back();
  return written;
}

void Evaluator::in_block(const std::function<void(std::size_t frame)>& write) {
  const Frame& frame =
      objects_.frames.emplace_back(Frame{Frame::Form::block, code_.label(), false});
  Statements body = code_.record([&] { write(objects_.frames.size() - 1); });
  has_left_ = has_left_ && !frame.is_left;
  frame.is_conditional ? code_.add_block(frame.label, std::move(body)) : code_.add(std::move(body));
  objects_.frames.pop_back();
}

bool Evaluator::is_conditional_since(std::size_t frame) const {
  return std::any_of(objects_.frames.begin() + static_cast<int64_t>(frame), objects_.frames.end(),
                     [](const Frame& each) { return each.is_conditional; });
}

void Evaluator::leave(std::size_t frame) {
  Frame& left = objects_.frames[frame];
  left.is_conditional = is_conditional_since(frame);
  if (left.is_conditional) code_.add({.form = Statement::Form::exit, .label = left.label});
  left.is_left = has_left_ = true;
}

void Evaluator::statement() {
  if (*at_ == "{") return compound();
  if (takes("if")) return if_statement();
  if (takes("switch")) return switch_statement();
  const bool is_unrolled = takes("#pragma unroll");
  if (*at_ == "for" || *at_ == "while") return loop_statement(is_unrolled);
  if (*at_ == "case" || *at_ == "default") {
    at_ = at_->find(":") + 1;
    return;
  }
  if (takes("return")) {
    give_back(*at_ == ";" ? Value{} : initializer());
  } else if (takes("break") || takes("continue")) {
    leave(at_[-1] == "break" ? exits_.all : exits_.turn);
  } else if (takes("using")) {
    const std::string_view name = std::exchange(at_, at_ + 2)->text;
    const Type* type = read_declarator(read_type()).type;
    scope_->names.emplace_back(name, Value{Value::Form::type, type});
  } else if (*at_ == "static_assert") {
    at_ = at_->find(";");
  } else if (*at_ != ";" && !declaration()) {
    expression();
  }
  expect(";");
}

void Evaluator::skip_statement() {
  takes("#pragma unroll");
  const bool is_if = *at_ == "if";
  if (!is_if && *at_ != "for" && *at_ != "while" && *at_ != "switch") {
    at_ = *at_ == "{" ? at_->after() : at_->find(";") + 1;
    return;
  }
  at_ = at_[1].after();
  skip_statement();
  if (is_if && takes("else")) skip_statement();
}

void Evaluator::compound() {
  const Token* open = std::exchange(at_, at_->after());
  const Detour detour(*this, open + 1, open_scope(scope_));
  while (at_ != open + open->span && !has_left_) statement();
}

bool Evaluator::declaration() {
  const Token* start = at_;
  const bool is_auto = takes("auto");
  const Type* base = is_auto ? nullptr : read_type();
  if (!is_auto && (base == nullptr || !(at_->is_word() || *at_ == "*" || *at_ == "&"))) {
    at_ = start;
    return false;
  }
  do {
    const Declarator found = read_declarator(base);
    const bool has_list = *at_ == "(" || *at_ == "{";
    const Value first =
        takes("=") ? initializer()
                   : objects_.make(Value::Form::braces, nullptr, has_list ? read_list() : Values{});
    found.type != nullptr&& found.type->form == Type::Form::array ? declare_array(found, first)
                                                                  : bind(found, first);
  } while (takes(","));
  return true;
}

void Evaluator::declare_array(const Declarator& declarator, const Value& first) {
  const Type* type = declarator.type;
  if (type->count <= kMostCells && !findings_.arrays_in_memory.contains(declarator.name)) {
    bind(declarator, first);
    scope_->names.back().second.token = declarator.name;
    return;
  }
  const Value array = objects_.dereference(objects_.allocate(Space::thread, type, 1));
  if (at_[-1] == "}") objects_.access("clear", array, 0, 4);
  for (int64_t i = 0; i < std::ssize(*first.parts); ++i)
    objects_.write(objects_.part(array, i), initialize(type->element, (*first.parts)[i]));
  scope_->names.emplace_back(declarator.name->text, array);
}

void Evaluator::if_statement() {
  Scope* const outer = std::exchange(scope_, open_scope(scope_));
  expect("(");
  if (*at_->find(";") == ";") statement();
  const Scalar condition = truth(expression());
  expect(")");
  if (condition.is_constant()) {
    condition.is(1) ? statement() : skip_statement();
    if (takes("else")) condition.is(0) ? statement() : skip_statement();
  } else {
    Statement branch{.form = Statement::Form::branch, .operands = {condition}};
    branch.body = within(Frame::Form::branch, [&] { statement(); });
    const bool has_left_body = std::exchange(has_left_, false);
    if (takes("else")) branch.otherwise = within(Frame::Form::branch, [&] { statement(); });
    has_left_ = has_left_ && has_left_body;
    code_.add(std::move(branch));
  }
  scope_ = outer;
}

void Evaluator::loop_statement(bool is_unrolled) {
  const Token* start = at_;
  skip_statement();
  const Detour detour(*this, start + 2, open_scope(scope_));
  const Exits outer = exits_;
  const bool is_for = *start == "for";
  const Token* condition = is_for ? at_->find(";") + 1 : at_;
  const auto goes_on = [&] {
    at_ = condition;
    return *at_ == ";" ? Scalar{Kind::boolean, 1} : truth(expression());
  };
  const auto take_turn = [&](std::size_t whole) {
    in_block([&](std::size_t turn) {
      exits_ = {whole, turn};
      at_ = start[1].after();
      statement();
    });
    at_ = condition->find(";") + 1;
    if (is_for && !has_left_ && *at_ != ")") expression();
  };
  if (is_unrolled) {
    in_block([&](std::size_t whole) {
      statement();
      while (!has_left_ && objects_.constant(objects_.make(goes_on())) != 0) take_turn(whole);
    });
  } else {
    if (is_for) statement();
    Statement loop{.form = Statement::Form::loop};
    bool never_turns = false;
    loop.body = within(Frame::Form::loop, [&] {
      loop.label = objects_.frames.back().label;
      const Scalar stops = arithmetic_.unary("!", goes_on());
      const Statement exit{.form = Statement::Form::exit, .label = loop.label};
      if (!stops.is_constant())
        code_.add({.form = Statement::Form::branch, .operands = {stops}, .body = {exit}});
      if (!stops.is(1)) take_turn(objects_.frames.size() - 1);
      never_turns = stops.is(1);
    });
    has_left_ = false;
    if (!never_turns) code_.add(std::move(loop));
  }
  exits_ = outer;
}

void Evaluator::switch_statement() {
  const int64_t chosen = objects_.constant(primary());
  const Token* open = std::exchange(at_, at_->after());
  const Detour detour(*this, (open + 1)->find("case"), open_scope(scope_));
  while (takes("case") && objects_.constant(binary(1)) != chosen) at_ = at_->find("case");
  at_ = (*at_ == ":" ? at_ : (open + 1)->find("default") + 1) + 1;
  const Exits outer = exits_;
  in_block([&](std::size_t whole) {
    exits_.all = whole;
    while (at_ < open + open->span && !has_left_) statement();
  });
  exits_ = outer;
}

}  // namespace nearmost::translator
