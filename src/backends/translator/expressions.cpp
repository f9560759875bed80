// Expressions.
#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "backends/translator/evaluator.hpp"

namespace nearmost::translator {
namespace {

using Form = Value::Form;

constexpr auto kPrecedences = std::to_array<std::pair<std::string_view, int>>({{"||", 1},
                                                                               {"&&", 2},
                                                                               {"|", 3},
                                                                               {"^", 4},
                                                                               {"&", 5},
                                                                               {"==", 6},
                                                                               {"!=", 6},
                                                                               {"<", 7},
                                                                               {"<=", 7},
                                                                               {">", 7},
                                                                               {">=", 7},
                                                                               {"<<", 8},
                                                                               {">>", 8},
                                                                               {"+", 9},
                                                                               {"-", 9},
                                                                               {"*", 10},
                                                                               {"/", 10},
                                                                               {"%", 10}});

/// 0 for what is no binary operator.
int precedence_of(std::string_view sign) {
  const auto* found =
      std::ranges::find_if(kPrecedences, [&](const auto& each) { return each.first == sign; });
  return found != kPrecedences.end() ? found->second : 0;
}

/// The operator that starts here. One that starts with `>` has a token for each character.
std::string_view sign_at(const Token* at) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the source goes on after a token
  const std::string_view longest(at->text.data(), 3);
  if (*at != ">" || (longest[1] != '>' && longest[1] != '=')) return at->text;
  return longest == ">>=" ? longest : longest.substr(0, 2);
}

std::size_t tokens_in(std::string_view sign) { return sign[0] == '>' ? sign.size() : 1; }

/// Whether computing it in vain costs less than a branch, and can do no harm.
bool is_cheap(const Statements& list) {
  constexpr std::size_t kMostStatements = 32;
  return list.size() <= kMostStatements && std::ranges::all_of(list, [](const Statement& each) {
           return each.form == Statement::Form::define && each.operation != "/" &&
                  each.operation != "%";
         });
}

bool has_form(const Value& value, Type::Form form) {
  return value.type != nullptr && value.type->form == form;
}

}  // namespace

Scalar Evaluator::truth(const Value& value) {
  return arithmetic_.convert(objects_.read(value), Kind::boolean);
}

Value Evaluator::unevaluated(const std::function<Value()>& read) {
  Value value;
  within(Frame::Form::dead, [&] { value = read(); });
  return value;
}

Value Evaluator::expression() {
  Value value = assignment();
  while (takes(",")) value = assignment();
  return value;
}

Value Evaluator::assignment() {
  const Value target = conditional();
  const std::string_view sign = sign_at(at_);
  if (!sign.ends_with('=')) return target;
  at_ += tokens_in(sign);
  Value value = objects_.snapshot(objects_.decay(initializer()));
  if (sign != "=") value = operate(sign.substr(0, sign.size() - 1), target, value);
  objects_.write(target, initialize(target.type, value));
  return target;
}

Value Evaluator::conditional() {
  const Value condition = binary(1);
  if (!takes("?")) return condition;
  return choose(
      truth(condition), [&] { return expression(); },
      [&] {
        expect(":");
        return assignment();
      });
}

const Type* Evaluator::common_type(const Value& a, const Value& b) {
  if (a.type == b.type) return a.type;
  if (has_form(a, Type::Form::pointer))
    return a.type->element == objects_.types.nothing() ? b.type : a.type;
  return objects_.types.of(std::max({a.type->kind, b.type->kind, Kind::i32}));
}

Value Evaluator::choose(Scalar condition, const std::function<Value()>& first,
                        const std::function<Value()>& second) {
  Value values[2];
  if (condition.is_constant()) {
    values[0] = condition.is(1) ? first() : unevaluated(first);
    values[1] = condition.is(0) ? second() : unevaluated(second);
    return objects_.convert(values[condition.bits ^ 1U], common_type(values[0], values[1]));
  }
  Statement branch{.form = Statement::Form::branch, .operands = {condition}};
  branch.body = within(Frame::Form::branch, [&] { values[0] = objects_.snapshot(first()); });
  branch.otherwise = within(Frame::Form::branch, [&] { values[1] = objects_.snapshot(second()); });
  const Type* type = common_type(values[0], values[1]);
  if (type != nullptr && is_cheap(branch.body) && is_cheap(branch.otherwise)) {
    code_.add(std::move(branch.body));
    code_.add(std::move(branch.otherwise));
    const Value chosen = objects_.convert(values[0], type);
    return objects_.select(condition, chosen, objects_.convert(values[1], type));
  }
  const Value result = type != nullptr ? objects_.variables(type) : Value{};
  for (int arm = 0; type != nullptr && arm < 2; ++arm) {
    Statements& list = arm == 0 ? branch.body : branch.otherwise;
    list = code_.record([&] {
      code_.add(std::move(list));
      objects_.write(result, objects_.convert(values[arm], type));
    });
  }
  code_.add(std::move(branch));
  return result;
}

Value Evaluator::binary(int least_precedence) {
  Value value = unary();
  while (true) {
    const std::string_view sign = sign_at(at_);
    const int precedence = in_angles_ && *at_ == ">" ? 0 : precedence_of(sign);
    if (precedence < least_precedence) return value;
    at_ += tokens_in(sign);
    if (sign != "&&" && sign != "||") {
      value = objects_.snapshot(objects_.decay(value));
      value = operate(sign, value, binary(precedence + 1));
      continue;
    }
    const Scalar left = truth(value);
    value = choose(
        sign == "&&" ? left : arithmetic_.unary("!", left),
        [&] { return objects_.make(truth(binary(precedence + 1))); },
        [&] { return objects_.make({Kind::boolean, sign == "||" ? 1U : 0U}); });
  }
}

Value Evaluator::operate(std::string_view sign, const Value& a, const Value& b) {
  if (has_form(a, Type::Form::record)) return call_member(a, sign, {b});
  const Scalar right = objects_.read(objects_.decay(b));
  if (has_form(a, Type::Form::pointer) && !has_form(b, Type::Form::pointer)) {
    const Scalar elements = arithmetic_.convert(right, Kind::i64);
    return objects_.advance(a, sign == "-" ? arithmetic_.unary("-", elements) : elements);
  }
  Scalar result = arithmetic_.binary(sign, objects_.read(a), right);
  if (has_form(a, Type::Form::pointer) && sign == "-") {
    result = arithmetic_.binary("/", arithmetic_.convert(result, Kind::i64),
                                integer(a.type->element->size));
  }
  return objects_.make(result);
}

Value Evaluator::unary() {
  const std::string_view sign = at_->text;
  if (takes("-") || takes("!") || takes("~"))
    return objects_.make(arithmetic_.unary(sign, objects_.read(unary())));
  if (takes("*")) return objects_.dereference(objects_.decay(unary()));
  if (takes("&")) return objects_.address_of(unary());
  if (!takes("++") && !takes("--")) return postfix(primary());
  const Value target = unary();
  objects_.write(
      target,
      objects_.convert(operate(sign.substr(1), target, objects_.make(integer(1))), target.type));
  return target;
}

Value Evaluator::postfix(Value value) {
  while (true) {
    const std::string_view sign = at_->text;
    if (sign == "(") {
      value = call(value, read_list());
    } else if (sign == "[") {
      const Values index = read_list();
      value = has_form(value, Type::Form::record)
                  ? call_member(value, "[", index)
                  : objects_.element(value, objects_.read(index[0]));
    } else if (takes(".") || takes("->")) {
      if (sign == "->") value = objects_.dereference(value);
      takes("template");
      if (!has_form(value, Type::Form::record)) at_->refuse("a record is needed");
      value = read_name(value.type->members, value);
      if (value.form == Form::nothing) at_[-1].refuse("there is no such member");
    } else if (takes("++") || takes("--")) {
      const Value before = objects_.snapshot(value);
      objects_.write(
          value,
          objects_.convert(operate(sign.substr(1), before, objects_.make(integer(1))), value.type));
      value = before;
    } else {
      return value;
    }
  }
}

Value Evaluator::primary() {
  if (at_->is_number()) return number();
  if (*at_ == "(") {
    const Token* open = std::exchange(at_, at_->after());
    const Detour detour(*this, open + 1, scope_);
    return expression();
  }
  if (*at_ == "[") {
    const Value lambda{.form = Form::lambda, .token = at_->after(), .scope = scope_};
    at_ = at_->find("{")->after();
    return lambda;
  }
  if (at_->text.ends_with("_cast")) return cast();
  if (const std::optional<Value> value = intrinsic()) return *value;
  const Type* type = read_type();
  if (type != nullptr && *at_ != "::")
    return initialize(type, objects_.make(Form::braces, nullptr, read_list()));
  const Value named = takes("::") ? read_name(type->members) : read_name();
  if (named.form == Form::nothing) at_[-1].refuse("this name is unknown");
  return named;
}

Value Evaluator::cast() {
  at_ += 2;
  const Declarator to = read_declarator(read_type());
  expect(">");
  const Value value = primary();
  if (!to.is_reference) return objects_.convert(value, to.type);
  return objects_.dereference(
      objects_.convert(objects_.address_of(value), objects_.types.pointer_to(to.type)));
}

Value Evaluator::number() {
  std::string text(at_++->text);
  std::erase(text, '\'');
  const bool is_hex = text.starts_with("0x");
  const char* first = text.data() + (is_hex ? 2 : 0);
  const char* end = text.data() + text.size();
  if (text.find_first_of(is_hex ? "p" : ".e") != std::string::npos) {
    double value = 0;
    std::from_chars(first, end, value,
                    is_hex ? std::chars_format::hex : std::chars_format::general);
    const Scalar wide{Kind::f64, from_bits<uint64_t>(value)};
    return objects_.make(text.ends_with('F') ? arithmetic_.convert(wide, Kind::f32) : wide);
  }
  uint64_t value = 0;
  std::from_chars(first, end, value, is_hex ? 16 : 10);
  const bool is_unsigned = text.ends_with('U');
  if (value <= INT32_MAX && !is_unsigned) return objects_.make({Kind::i32, value});
  if (value <= UINT32_MAX && (is_unsigned || is_hex)) return objects_.make({Kind::u32, value});
  return objects_.make({value <= INT64_MAX && !is_unsigned ? Kind::i64 : Kind::u64, value});
}

Value Evaluator::initializer() {
  return *at_ == "{" ? objects_.make(Form::braces, nullptr, read_list()) : assignment();
}

Evaluator::Values Evaluator::read_list() {
  const Token* open = std::exchange(at_, at_->after());
  const Detour detour(*this, open + 1, scope_);
  Values items;
  while (at_ != open + open->span) {
    const Token* designator = *at_ == "." ? at_ + 1 : nullptr;
    at_ += designator != nullptr ? 3 : 0;
    items.push_back(initializer());
    if (designator != nullptr) items.back().designator = designator;
    if (at_ != open + open->span) expect(",");
  }
  return items;
}

}  // namespace nearmost::translator
