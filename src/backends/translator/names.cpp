// Names, and the types that they stand for.
#include <algorithm>
#include <ranges>
#include <utility>

#include "backends/translator/evaluator.hpp"
#include "core/message.hpp"

namespace nearmost::translator {

using Form = Value::Form;

Evaluator::Detour::Detour(Evaluator& evaluator, const Token* at, Scope* scope)
    : evaluator_(evaluator),
      at_(std::exchange(evaluator.at_, at)),
      scope_(std::exchange(evaluator.scope_, scope)),
      in_angles_(std::exchange(evaluator.in_angles_, false)) {}

Evaluator::Detour::~Detour() {
  evaluator_.at_ = at_;
  evaluator_.scope_ = scope_;
  evaluator_.in_angles_ = in_angles_;
}

bool Evaluator::takes(std::string_view text) {
  const bool is_there = *at_ == text;
  at_ += is_there ? 1 : 0;
  return is_there;
}

void Evaluator::expect(std::string_view text) {
  if (!takes(text)) at_->refuse(message("expected ", text));
}

Value Evaluator::read_name(Scope* owner, const Value& object) {
  const Token* name = at_++;
  Value self = object;
  for (Scope* scope = owner != nullptr ? owner : scope_; scope != nullptr;
       scope = owner != nullptr ? nullptr : scope->outer) {
    for (const auto& [text, named] : std::views::reverse(scope->names)) {
      if (text == name->text) return named;
    }
    if (scope->self.type != nullptr) self = scope->self;
    if (scope->declarations == nullptr) continue;
    for (int64_t i = 0; self.type != nullptr && self.type->members == scope && i < self.type->count;
         ++i) {
      if (*self.type->fields[i].name == name->text) return objects_.part(self, i);
    }
    const auto found = scope->declarations->by_name.find(name->text);
    if (found != scope->declarations->by_name.end()) return resolve(found->second, scope, self);
  }
  return {};
}

Value Evaluator::resolve(const std::vector<Declaration>& found, Scope* scope, const Value& object) {
  const Declaration& first = found.front();
  const bool is_template =
      std::ranges::any_of(found, [](const Declaration& each) { return each.generics != nullptr; });
  const Values arguments = is_template && *at_ == "<" ? read_template_arguments() : Values{};
  if (first.form == Declaration::Form::function) {
    Value function = objects_.make(Form::function, nullptr, arguments);
    function.overloads = &found;
    function.scope = open_scope(scope);
    if (object.type != nullptr && object.type->members == scope) function.scope->self = object;
    return function;
  }
  if (first.form == Declaration::Form::record)
    return {Form::type, record_of(first, scope, arguments)};
  if (first.form == Declaration::Form::enumeration)
    return {Form::type, enumeration_of(first, scope)};

  const bool is_alias = first.form == Declaration::Form::alias;
  const Detour detour(*this, is_alias ? first.name + 2 : first.start,
                      bind_template(first, scope, arguments));
  if (is_alias) return {Form::type, read_declarator(read_type()).type};
  declaration();
  return scope_->names.back().second;
}

Evaluator::Values Evaluator::read_template_arguments() {
  const bool outer = std::exchange(in_angles_, true);
  Values arguments;
  expect("<");
  do {
    const Token* start = at_;
    const Type* type = read_type();
    if (type != nullptr && *at_ != "::" && *at_ != "{") {
      arguments.push_back({Form::type, read_declarator(type).type});
    } else {
      at_ = start;
      arguments.push_back(objects_.snapshot(conditional()));
    }
  } while (takes(","));
  expect(">");
  in_angles_ = outer;
  return arguments;
}

Scope* Evaluator::bind_template(const Declaration& declaration, Scope* outer,
                                const Values& arguments) {
  Scope* scope = open_scope(outer);
  if (declaration.generics == nullptr) return scope;
  const std::vector<const Token*> items = items_in(declaration.generics);
  for (std::size_t i = 0; i < arguments.size(); ++i)
    scope->names.emplace_back(items.at(i + 1)[-2].text, arguments[i]);
  return scope;
}

const Type* Evaluator::record_of(const Declaration& declaration, Scope* outer,
                                 const Values& arguments) {
  std::vector<uint64_t> key{reinterpret_cast<uintptr_t>(outer)};
  for (const Value& each : arguments)
    key.push_back(each.form == Form::type ? reinterpret_cast<uintptr_t>(each.type)
                                          : objects_.constant(each));
  const Type*& known = records_[{declaration.name, key}];
  if (known != nullptr) return known;

  Declarations& members = members_.emplace_back();
  members.add(declaration.body + 1, true);
  Type* record = objects_.types.add({.form = Type::Form::record,
                                     .size = 0,
                                     .members = bind_template(declaration, outer, arguments)});
  known = record;
  const Detour detour(*this, declaration.start + 1, record->members);
  if (takes("alignas")) record->alignment = objects_.constant(primary());
  record->members->declarations = &members;
  for (const Declaration& field : members.fields) {
    at_ = field.start;
    const Declarator found = read_declarator(read_type());
    if (found.type == nullptr) field.start->refuse("this type is unknown");
    const int64_t offset = round_up(record->size, found.type->alignment);
    record->fields.push_back({found.name, found.type, offset, found.is_reference, at_});
    record->size = offset + found.type->size;
    record->alignment = std::max(record->alignment, found.type->alignment);
  }
  record->count = std::ssize(record->fields);
  record->size = round_up(std::max<int64_t>(record->size, 1), record->alignment);
  return record;
}

const Type* Evaluator::enumeration_of(const Declaration& declaration, Scope* outer) {
  const Type*& known = records_[{declaration.name, {}}];
  if (known != nullptr) return known;
  const Detour detour(*this, declaration.name + 2, outer);
  Type* type = objects_.types.add(*read_type());
  type->members = open_scope(nullptr);
  for (const Token* name = declaration.body + 1; name->is_word(); name += 2) {
    if (name[1] == "=") name->refuse("an enumerator cannot be given a value");
    type->members->names.emplace_back(
        name->text, objects_.make(integer(std::ssize(type->members->names), type->kind), type));
  }
  return known = type;
}

const Type* Evaluator::read_type() {
  const Token* start = at_;
  if (takes("decltype")) return unevaluated([&] { return primary(); }).type;
  if (takes("conditional_t")) {
    const Values choices = read_template_arguments();
    return choices[objects_.constant(choices[0]) != 0 ? 1 : 2].type;
  }
  Value named = at_->is_word() ? read_name() : Value{};
  if (named.form != Form::type) at_ = start;
  while (named.form == Form::type && *at_ == "::") {
    const Token* before = at_++;
    const Value inner = read_name(named.type->members);
    if (inner.form != Form::type) at_ = before;
    if (inner.form != Form::type) break;
    named = inner;
  }
  return named.form == Form::type ? named.type : nullptr;
}

Evaluator::Declarator Evaluator::read_declarator(const Type* base) {
  Declarator found{base};
  while (takes("*")) found.type = base != nullptr ? objects_.types.pointer_to(found.type) : nullptr;
  found.is_reference = takes("&") || takes("&&");
  if (at_->is_word()) found.name = at_++;
  std::vector<int64_t> lengths;
  while (*at_ == "[") lengths.push_back(objects_.constant(read_list().front()));
  for (const auto length : std::views::reverse(lengths))
    found.type = objects_.types.array_of(found.type, length);
  return found;
}

}  // namespace nearmost::translator
