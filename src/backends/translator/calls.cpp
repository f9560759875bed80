// Calls, which are all inlined, and making objects.
#include <algorithm>
#include <utility>

#include "backends/translator/evaluator.hpp"

namespace nearmost::translator {

using Form = Value::Form;

Value Evaluator::call(const Value& callee, const Values& arguments) {
  if (callee.form == Form::lambda) {
    const Detour detour(*this, callee.token, open_scope(callee.scope));
    if (*at_ == "(") bind_parameters(callee.token, nullptr, arguments);
    at_ = *callee.token == "(" ? callee.token->after() : callee.token;
    const Declarator returned = takes("->") ? read_declarator(read_type()) : Declarator{};
    return run_body(at_, returned);
  }
  if (callee.form != Form::function) return call_member(callee, "(", arguments);
  const Declaration& function = choose_overload(callee, arguments);
  const Detour detour(*this, at_, bind_template(function, callee.scope, *callee.parts));
  bind_parameters(function.parameters, function.generics, arguments);
  at_ = function.start;
  const Type* base = takes("auto") ? nullptr : read_type();
  Declarator returned{base};
  while (takes("*")) returned.type = objects_.types.pointer_to(returned.type);
  returned.is_reference = takes("&");
  return run_body(function.body, returned);
}

Value Evaluator::call_member(const Value& object, std::string_view name, const Values& arguments) {
  Scope* members = object.type != nullptr ? object.type->members : nullptr;
  if (members == nullptr || !members->declarations->by_name.contains(name))
    at_->refuse("there is no such operator");
  return call(resolve(members->declarations->by_name.at(name), members, object), arguments);
}

Scalar Evaluator::call_library(std::string_view name, const std::vector<Scalar>& arguments) {
  Value function = objects_.make(Form::function, nullptr, {});
  function.overloads = &globals_->declarations->by_name.at(name);
  function.scope = globals_;
  Values values;
  for (const Scalar& each : arguments) values.push_back(objects_.make(each));
  return objects_.read(call(function, values));
}

/// The first that takes so many arguments, and whose first parameter is of no other record.
const Declaration& Evaluator::choose_overload(const Value& callee, const Values& arguments) {
  for (const Declaration& each : *callee.overloads) {
    if (callee.overloads->size() == 1) return each;
    if (each.form != Declaration::Form::function ||
        items_in(each.parameters).size() != arguments.size() + 1)
      continue;
    if (each.generics != nullptr || arguments.empty()) return each;
    const Detour detour(*this, each.parameters + 1, callee.scope);
    const Type* first = read_declarator(read_type()).type;
    if (first == arguments[0].type || (first != nullptr && first->form != Type::Form::record))
      return each;
  }
  at_->refuse("no function of that name takes these arguments");
}

/// From `T`, `T*` or `Record<T>`, with or without a reference.
void Evaluator::deduce(const Token* parameter, const Token* generics, const Value& argument) {
  const bool is_inner = parameter[1] == "<";
  const std::string_view name = parameter[is_inner ? 2 : 0].text;
  const std::vector<const Token*> items = items_in(generics);
  if (std::none_of(items.begin() + 1, items.end(), [&](auto end) { return end[-2] == name; }) ||
      std::ranges::any_of(scope_->names, [&](const auto& named) { return named.first == name; }))
    return;
  const Type* type = parameter[is_inner ? 4 : 1] == "*" ? argument.type->element : argument.type;
  scope_->names.emplace_back(
      name, is_inner ? type->members->names.front().second : Value{Form::type, type});
}

void Evaluator::bind_parameters(const Token* parameters, const Token* generics,
                                const Values& arguments) {
  const std::vector<const Token*> items = items_in(parameters);
  for (std::size_t i = 0; generics != nullptr && i < arguments.size(); ++i) {
    if (arguments[i].form != Form::braces) deduce(items[i], generics, arguments[i]);
  }
  for (std::size_t i = 0; i + 1 < items.size(); ++i) {
    at_ = items[i];
    const Declarator parameter = read_declarator(takes("auto") ? nullptr : read_type());
    if (i >= arguments.size()) expect("=");
    const Value value = i < arguments.size() ? arguments[i] : initializer();
    if (parameter.name != nullptr) bind(parameter, value);
  }
}

void Evaluator::bind(const Declarator& declarator, const Value& value) {
  const Value typed = declarator.type != nullptr ? initialize(declarator.type, value) : value;
  scope_->names.emplace_back(declarator.name->text, declarator.is_reference
                                                        ? typed
                                                        : objects_.declare(typed, declarator.name));
}

Value Evaluator::run_body(const Token* body, const Declarator& returned) {
  Activation activation{.returned = returned};
  Activation* const outer = std::exchange(activation_, &activation);
  Statements inlined = code_.record([&] {
    in_block([&](std::size_t frame) {
      activation.frame = frame;
      at_ = body;
      compound();
    });
  });
  has_left_ = false;
  activation_ = outer;
  code_.add(std::move(activation.variables));
  code_.add(std::move(inlined));
  return activation.result;
}

void Evaluator::give_back(const Value& value) {
  Activation& activation = *activation_;
  const Declarator& returned = activation.returned;
  if (value.form != Form::nothing) {
    const Value typed = returned.type != nullptr ? initialize(returned.type, value) : value;
    if (!is_conditional_since(activation.frame)) {
      activation.result = returned.is_reference ? typed : objects_.snapshot(typed);
    } else {
      if (returned.is_reference) at_->refuse("a reference cannot be returned under a condition");
      if (activation.result.form == Form::nothing)
        activation.variables =
            code_.record([&] { activation.result = objects_.variables(typed.type); });
      objects_.write(activation.result, typed);
    }
  }
  leave(activation.frame);
}

Value Evaluator::initialize(const Type* type, const Value& from) {
  if (from.form != Form::braces) return objects_.convert(from, type);
  const Values& items = *from.parts;
  if (items.size() == 1 && (items[0].type == type || type->is_scalar()))
    return objects_.snapshot(initialize(type, items[0]));
  if (type->is_scalar()) return objects_.zero(type);
  const bool has_constructor =
      type->form == Type::Form::record && type->members->declarations->constructor;
  return has_constructor ? construct(type, items) : aggregate(type, items);
}

Value Evaluator::aggregate(const Type* type, const Values& items) {
  Values parts;
  auto item = items.begin();
  for (int64_t i = 0; i < type->count; ++i) {
    const Field* field = type->form == Type::Form::record ? &type->fields[i] : nullptr;
    const bool is_given = item != items.end() &&
                          (item->designator == nullptr || *item->designator == field->name->text);
    Value value = is_given ? *item++ : objects_.make(Form::braces, nullptr, {});
    if (field != nullptr && field->is_reference) {
      parts.push_back(value);
      continue;
    }
    if (!is_given && field != nullptr && *field->initializer != ";") {
      const Detour detour(*this, field->initializer, type->members);
      takes("=");
      value = initializer();
    }
    parts.push_back(objects_.snapshot(initialize(type->part(i), value)));
  }
  return objects_.make(Form::parts, type, std::move(parts));
}

Value Evaluator::construct(const Type* type, const Values& arguments) {
  const Declaration& constructor = *type->members->declarations->constructor;
  const Value object = objects_.declare(aggregate(type, {}), constructor.name);
  const Detour detour(*this, at_, open_scope(type->members));
  scope_->self = object;
  bind_parameters(constructor.parameters, nullptr, arguments);
  at_ = constructor.parameters->after();
  while (takes(":") || takes(",")) {
    const auto field = std::ranges::find_if(
        type->fields, [&](const Field& each) { return *each.name == at_->text; });
    ++at_;
    const Value value = objects_.make(Form::braces, nullptr, read_list());
    Value& part = (*object.parts)[field - type->fields.begin()];
    if (field->is_reference) {
      part = value.parts->front();
    } else {
      objects_.write(part, initialize(field->type, value));
    }
  }
  run_body(constructor.body, {});
  return object;
}

}  // namespace nearmost::translator
