// Objects that are trees of cells.
#include "backends/translator/objects.hpp"

#include <algorithm>

namespace nearmost::translator {

using Form = Value::Form;

Value Objects::make(Scalar scalar, const Type* type, int region) {
  return {Form::cell, type != nullptr ? type : types.of(scalar.kind),
          &cells_.emplace_back(Cell{scalar, region, false, frames.size()})};
}

Value Objects::make(Form form, const Type* type, std::vector<Value> parts) {
  return {form, type, nullptr, &parts_.emplace_back(std::move(parts))};
}

Value Objects::assemble(const Type* type, const std::function<Value(const Type*, int64_t)>& scalar,
                        int64_t offset) {
  if (type->is_scalar()) return scalar(type, offset);
  std::vector<Value> parts;
  parts.reserve(type->count);
  for (int64_t i = 0; i < type->count; ++i)
    parts.push_back(assemble(type->part(i), scalar, offset + type->offset_of(i)));
  return make(Form::parts, type, std::move(parts));
}

void Objects::for_each_scalar(const Value& value,
                              const std::function<void(const Value&, int64_t)>& visit,
                              int64_t offset) {
  if (value.form == Form::cell) return visit(value, offset);
  for (int64_t i = 0; value.form == Form::parts && i < value.type->count; ++i) {
    if (value.type->form == Type::Form::array || !value.type->fields[i].is_reference)
      for_each_scalar(part(value, i), visit, offset + value.type->offset_of(i));
  }
}

Value Objects::zero(const Type* type) {
  return assemble(type,
                  [&](const Type* each, int64_t /*offset*/) { return make({each->kind}, each); });
}

Scalar Objects::read(const Value& value) {
  if (value.type == nullptr || !value.type->is_scalar()) at_->refuse("a number is needed");
  if (value.form == Form::memory) return load(value).cell->scalar;
  const Scalar held = value.cell->scalar;
  return value.cell->is_variable ? code_.define(held.kind, "copy", {held}) : held;
}

int64_t Objects::constant(const Value& value) {
  const Scalar scalar = arithmetic_.convert(read(value), Kind::i64);
  if (!scalar.is_constant()) at_->refuse("a constant is needed; see `known`");
  return static_cast<int64_t>(scalar.bits);
}

Value Objects::snapshot(const Value& value) {
  if (value.form == Form::memory) return load(value);
  if (value.form == Form::cell) return make(read(value), value.type, value.cell->region);
  if (value.form != Form::parts) return value;
  std::vector<Value> parts = *value.parts;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (value.type->form == Type::Form::array || !value.type->fields[i].is_reference)
      parts[i] = snapshot(parts[i]);
  }
  return make(Form::parts, value.type, std::move(parts));
}

void Objects::make_variable(Cell& cell, const Type* type) {
  cell.scalar = code_.declare(cell.scalar);
  cell.is_variable = true;
  if (type->form == Type::Form::pointer && cell.region == kNoRegion) cell.region = regions.add({});
}

Value Objects::declare(const Value& value, const Token* origin) {
  const Value copy = snapshot(value);
  for_each_scalar(copy, [&](const Value& each, int64_t offset) {
    each.cell->origin = {origin, offset};
    if (findings_.variables.contains(each.cell->origin)) make_variable(*each.cell, each.type);
  });
  return copy;
}

Value Objects::variables(const Type* type) {
  const Value zeros = zero(type);
  for_each_scalar(
      zeros, [&](const Value& each, int64_t /*offset*/) { make_variable(*each.cell, each.type); });
  return zeros;
}

/// Wraps an int around to a narrower integer's range.
Scalar Objects::fit(Scalar scalar, const Type* type) {
  if (type->kind != Kind::i32 || type->size == 4) return scalar;
  const Scalar spare = integer(32 - 8 * type->size);
  if (type->is_signed)
    return arithmetic_.binary(">>", arithmetic_.binary("<<", scalar, spare), spare);
  return arithmetic_.binary("&", scalar, integer((1 << 8 * type->size) - 1));
}

Value Objects::convert(const Value& value, const Type* type) {
  if (value.type == type) return value;
  if (!type->is_scalar()) at_->refuse("the types differ");
  const Value from = snapshot(decay(value));
  const Scalar scalar = arithmetic_.convert(read(from), type->kind);
  return make(fit(scalar, type), type, from.cell->region);
}

void Objects::join(int a, int b) {
  if (!regions.join(a, b)) at_->refuse("one pointer cannot be to two arrays of a group or thread");
}

void Objects::write(const Value& to, const Value& from) {
  if (to.form == Form::memory) return store(to, snapshot(from));
  if (to.form == Form::cell) return write_cell(*to.cell, snapshot(from));
  const Value copy = snapshot(from);
  for (int64_t i = 0; i < to.type->count; ++i) write(part(to, i), part(copy, i));
}

void Objects::write_cell(Cell& cell, const Value& from) {
  const auto since = frames.begin() + static_cast<int64_t>(std::min(cell.depth, frames.size()));
  if (std::any_of(since, frames.end(), [](Frame each) { return each.form == Frame::Form::dead; }))
    return;
  if (cell.is_variable) {
    join(cell.region, from.cell->region);
    return code_.assign(cell.scalar, from.cell->scalar);
  }
  const bool is_conditional =
      std::any_of(since, frames.end(), [](Frame each) { return each.is_conditional; });
  if (is_conditional && cell.origin.first == nullptr)
    at_->refuse("an argument or a temporary is written under a condition");
  if (is_conditional) findings_.variables.insert(cell.origin);
  cell.scalar = is_conditional ? code_.name(cell.scalar.kind) : from.cell->scalar;
  cell.region = from.cell->region;
}

Value Objects::select(Scalar condition, const Value& a, const Value& b) {
  if (a.form == Form::cell) {
    join(a.cell->region, b.cell->region);
    return make(arithmetic_.select(condition, read(a), read(b)), a.type,
                std::max(a.cell->region, b.cell->region));
  }
  std::vector<Value> parts;
  parts.reserve(a.type->count);
  for (int64_t i = 0; i < a.type->count; ++i)
    parts.push_back(select(condition, part(a, i), part(b, i)));
  return make(Form::parts, a.type, std::move(parts));
}

Value Objects::part(const Value& whole, int64_t i) {
  if (whole.form != Form::memory) return whole.parts->at(i);
  const Scalar address =
      arithmetic_.binary("+", whole.cell->scalar, integer(whole.type->offset_of(i)));
  return dereference(make(address, types.pointer_to(whole.type->part(i)), whole.cell->region));
}

/// An array within a record is read by choosing among all its elements.
Value Objects::element(const Value& array, Scalar index) {
  if (array.form != Form::parts || (array.token != nullptr && !index.is_constant()))
    return dereference(advance(decay(array), index));
  if (index.is_constant())
    return part(array, std::min<uint64_t>(index.bits, array.type->count - 1));
  Value chosen = part(array, 0);
  for (int64_t i = 1; i < array.type->count; ++i)
    chosen = select(arithmetic_.binary("==", index, integer(i)), part(array, i), chosen);
  return chosen;
}

Value Objects::decay(const Value& value) {
  if (value.type == nullptr || value.type->form != Type::Form::array) return value;
  if (value.form == Form::memory)
    return make(value.cell->scalar, types.pointer_to(value.type->element), value.cell->region);
  if (value.token == nullptr) at_->refuse("an array within a record cannot be pointed to");
  findings_.arrays_in_memory.insert(value.token);
  return make(code_.name(Kind::u64), types.pointer_to(value.type->element));
}

}  // namespace nearmost::translator
