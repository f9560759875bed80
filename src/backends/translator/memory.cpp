// Objects that are in memory or among the arguments. Both are moved as 32-bit words, as many at a
// time as the type's alignment allows.
#include <algorithm>

#include "backends/translator/objects.hpp"

namespace nearmost::translator {
namespace {

constexpr int64_t kWord = 4;
constexpr int64_t kWidestAccess = 16;
// Only an address's low half is an offset, so a group's or thread's array starts here and not at
// null.
constexpr int64_t kArrayAddress = int64_t{1} << 32;

Kind kind_for(int64_t bytes) {
  return bytes <= kWord ? Kind::u32 : (bytes == 8 ? Kind::two_words : Kind::four_words);
}

}  // namespace

Value Objects::allocate(Space space, const Type* element, int64_t count) {
  return make(integer(kArrayAddress, Kind::u64), types.pointer_to(element),
              regions.add({space, round_up(count * element->size, kWidestAccess)}));
}

int Objects::loaded_region() {
  return loaded_region_ = loaded_region_ != kNoRegion ? loaded_region_ : regions.add({});
}

Value Objects::advance(const Value& pointer, Scalar elements) {
  const Value from = snapshot(pointer);
  const Scalar bytes = arithmetic_.binary("*", arithmetic_.convert(elements, Kind::i64),
                                          integer(from.type->element->size));
  return make(arithmetic_.binary("+", read(from), bytes), from.type, from.cell->region);
}

Value Objects::dereference(const Value& pointer) {
  if (pointer.type == nullptr || pointer.type->form != Type::Form::pointer)
    at_->refuse("a pointer is needed");
  return {Value::Form::memory, pointer.type->element, snapshot(pointer).cell};
}

Value Objects::address_of(const Value& object) {
  if (object.form != Value::Form::memory) at_->refuse("only what is in an array has an address");
  return make(object.cell->scalar, types.pointer_to(object.type), object.cell->region);
}

Scalar Objects::access(std::string_view operation, const Value& object, int64_t offset,
                       int64_t bytes, Scalar operand) {
  const Cell& pointer = *address_of(object).cell;
  const Scalar address = arithmetic_.binary("+", pointer.scalar, integer(offset));
  const Scalar low = arithmetic_.convert(address, Kind::u32);
  return code_.add(
      {Statement::Form::access,
       operation == "store" || operation == "clear" ? Scalar{} : code_.name(kind_for(bytes)),
       operation,
       {low, address, operand},
       pointer.region != kNoRegion ? pointer.region : regions.add({}),
       static_cast<int>(bytes)});
}

Scalar Objects::from_words(const Type* type, int64_t offset,
                           const std::function<Scalar(int64_t)>& word) {
  const Scalar low = word(offset);
  if (type->size == 8) {
    return arithmetic_.reinterpret(code_.define(Kind::u64, "join", {low, word(offset + kWord)}),
                                   type->kind);
  }
  if (type->kind != Kind::boolean) return fit(arithmetic_.reinterpret(low, type->kind), type);
  return arithmetic_.convert(arithmetic_.binary("&", low, integer(0xFF)), Kind::boolean);
}

Value Objects::argument(const Type* type, int place) {
  const auto scalar = [&](const Type* each, int64_t offset) {
    const auto word = [&](int64_t at) {
      return code_.add({.form = Statement::Form::argument,
                        .result = code_.name(Kind::u32),
                        .label = static_cast<int>(at),
                        .bytes = static_cast<int>(std::min(each->size, kWord))});
    };
    const Value value = make(from_words(each, offset, word), each);
    value.cell->argument = static_cast<int>(offset);
    if (each->form == Type::Form::pointer)
      value.cell->region = regions.add({.pointers = {value.cell->argument}});
    return value;
  };
  return assemble(type, scalar, place);
}

Value Objects::load(const Value& object) {
  const int64_t run = std::min(object.type->alignment, kWidestAccess);
  std::vector<Scalar> runs;
  for (int64_t offset = 0; offset < object.type->size; offset += run)
    runs.push_back(access("load", object, offset, run));
  const auto word = [&](int64_t offset) {
    constexpr std::string_view kLanes[] = {"x", "y", "z", "w"};
    Scalar held = runs[offset / run];
    if (run > kWord) held = code_.define(Kind::u32, kLanes[offset % run / kWord], {held});
    return arithmetic_.binary(">>", held, integer(8 * (offset % run % kWord)));
  };
  return assemble(object.type, [&](const Type* each, int64_t offset) {
    return make(from_words(each, offset, word), each,
                each->form == Type::Form::pointer ? loaded_region() : kNoRegion);
  });
}

void Objects::store(const Value& object, const Value& value) {
  const int64_t run = std::min(object.type->alignment, kWidestAccess);
  const int64_t unit = std::min(run, kWord);
  std::vector<Scalar> words(object.type->size / unit, Scalar{Kind::u32});
  for_each_scalar(value, [&](const Value& each, int64_t offset) {
    const int64_t size = each.type->size;
    Scalar bits = read(each);
    if (is_float(bits.kind))
      bits = arithmetic_.reinterpret(bits, size == 8 ? Kind::u64 : Kind::u32);
    Scalar low = arithmetic_.convert(bits, Kind::u32);
    if (size < kWord) low = arithmetic_.binary("&", low, integer((1 << 8 * size) - 1));
    Scalar& word = words[offset / unit];
    word =
        arithmetic_.binary("|", word, arithmetic_.binary("<<", low, integer(8 * (offset % unit))));
    if (size == 8)
      (&word)[1] = arithmetic_.convert(arithmetic_.binary(">>", bits, integer(32)), Kind::u32);
  });
  for (int64_t offset = 0; offset < object.type->size; offset += run) {
    const auto first = words.begin() + offset / unit;
    access("store", object, offset, run,
           run == unit ? *first
                       : code_.define(kind_for(run), run == 8 ? "two_words" : "four_words",
                                      {first, first + run / unit}));
  }
}

}  // namespace nearmost::translator
