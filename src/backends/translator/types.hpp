// The types of a kernel's values, laid out as the host's compiler lays them out.
#pragma once

#include <deque>
#include <map>

#include "backends/translator/code.hpp"
#include "backends/translator/source.hpp"

namespace nearmost::translator {

struct Scope;
struct Type;

struct Field {
  const Token* name;
  const Type* type;
  int64_t offset;
  bool is_reference;
  const Token* initializer;  ///< or a semicolon
};

struct Type {
  enum class Form : uint8_t { nothing, number, pointer, array, record };

  Form form = Form::nothing;
  Kind kind = Kind::u64;  ///< what holds a number or pointer. Narrow integers are held as int
  int64_t size = 1;
  int64_t alignment = 1;
  bool is_signed = false;
  const Type* element = nullptr;
  int64_t count = 0;  ///< of an array's elements or a record's fields
  std::vector<Field> fields{};
  Scope* members = nullptr;  ///< of a record or an enumeration

  bool is_scalar() const { return form == Form::number || form == Form::pointer; }
  const Type* part(int64_t i) const { return form == Form::array ? element : fields[i].type; }
  int64_t offset_of(int64_t i) const {
    return form == Form::array ? i * element->size : fields[i].offset;
  }
};

/// Equal types are one object.
class Types {
 public:
  Types() {
    add_number("bool", Kind::boolean, 1, false);
    add_number("int8_t", Kind::i32, 1, true);
    add_number("uint8_t", Kind::i32, 1, false);
    add_number("int16_t", Kind::i32, 2, true);
    add_number("uint16_t", Kind::i32, 2, false);
    named_["int"] = add_number("int32_t", Kind::i32, 4, true);
    add_number("uint32_t", Kind::u32, 4, false);
    add_number("int64_t", Kind::i64, 8, true);
    named_["uintptr_t"] = add_number("uint64_t", Kind::u64, 8, false);
    add_number("float", Kind::f32, 4, true);
    add_number("double", Kind::f64, 8, true);
    named_["void"] = add({});
  }

  Type* add(Type type) { return &all_.emplace_back(std::move(type)); }

  const std::map<std::string_view, const Type*>& built_in() const { return named_; }
  const Type* nothing() const { return named_.at("void"); }
  const Type* of(Kind kind) const { return by_kind_.at(kind); }

  const Type* pointer_to(const Type* element) {
    return derive({Type::Form::pointer, Kind::u64, 8, 8, false, element});
  }

  const Type* array_of(const Type* element, int64_t count) {
    return derive(
        {Type::Form::array, {}, count * element->size, element->alignment, false, element, count});
  }

 private:
  const Type* add_number(std::string_view name, Kind kind, int64_t size, bool is_signed) {
    return named_[name] = by_kind_[kind] = add({Type::Form::number, kind, size, size, is_signed});
  }

  const Type* derive(const Type& type) {
    const Type*& known = derived_[{type.element, type.count}];
    return known = known != nullptr ? known : add(type);
  }

  std::deque<Type> all_;
  std::map<std::string_view, const Type*> named_;
  std::map<Kind, const Type*> by_kind_;
  std::map<std::pair<const Type*, int64_t>, const Type*> derived_;
};

}  // namespace nearmost::translator
