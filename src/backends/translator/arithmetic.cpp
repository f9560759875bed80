// C++'s arithmetic on scalars.
#include "backends/translator/arithmetic.hpp"

#include <algorithm>
#include <type_traits>

namespace nearmost::translator {
namespace {

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

/// Calls `visit` with the constant's value, which is a number.
template <class Visit>
uint64_t with_value(Scalar constant, Visit visit) {
  const auto low = static_cast<uint32_t>(constant.bits);
  if (constant.kind == Kind::f64) return visit(from_bits<double>(constant.bits));
  if (constant.kind == Kind::f32) return visit(from_bits<float>(low));
  if (constant.kind == Kind::i64) return visit(static_cast<int64_t>(constant.bits));
  if (constant.kind == Kind::i32) return visit(static_cast<int32_t>(low));
  return constant.kind == Kind::u64 ? visit(constant.bits) : visit(low);
}

template <class T>
uint64_t fold(std::string_view sign, T a, uint64_t other) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, BitsOf<T>, T>;
  const auto bits = [](auto value) -> uint64_t { return from_bits<BitsOf<T>>(value); };
  const auto b = from_bits<T>(static_cast<BitsOf<T>>(other));
  if (sign == "<") return a < b;
  if (sign == "<=") return a <= b;
  if (sign == "==") return a == b;
  if (sign == "+") return bits(Wrapping(a) + Wrapping(b));
  if (sign == "-") return bits(Wrapping(a) - Wrapping(b));
  if (sign == "*") return bits(Wrapping(a) * Wrapping(b));
  if constexpr (std::is_integral_v<T>) {
    if (sign == "<<") return bits(Wrapping(a) << b % (8 * sizeof(T)));
    if (sign == ">>") return bits(a >> b % (8 * sizeof(T)));
    if (sign == "&") return bits(a & b);
    if (sign == "|") return bits(a | b);
    if (sign == "^") return bits(a ^ b);
    if (b == 0) return 0;  // in a branch that cannot be taken
    if (sign == "%") return bits(a % b);
  }
  return bits(a / b);
}

bool is_comparison(std::string_view sign) {
  return sign == "<" || sign == "<=" || sign == "==" || sign == "!=" || sign == ">" || sign == ">=";
}

/// Whether an integer on the right changes nothing.
bool is_neutral(std::string_view sign, Scalar value) {
  if (is_float(value.kind) || sign == "&" || sign == "%") return false;
  return value.is(sign == "*" || sign == "/" ? 1 : 0);
}

}  // namespace

Scalar Arithmetic::convert(Scalar value, Kind to) {
  if (value.kind == to) return value;
  if (to == Kind::boolean) return binary("!=", value, integer(0));
  if (value.kind == Kind::boolean)
    return select(value, convert(integer(1), to), convert(integer(0), to));
  if (value.is_constant()) {
    return {to, with_value(value, [&](auto from) {
              return with_value({to}, [&]<class To>(To /*zero*/) -> uint64_t {
                return from_bits<BitsOf<To>>(static_cast<To>(from));
              });
            })};
  }
  if (to == Kind::f64 && value.kind == Kind::f32) return library_("widen", {value});
  if (to == Kind::f32 && value.kind == Kind::f64) return library_("narrow", {value});
  if (is_emulated(to)) return library_("integer_to_wide", {value});
  if (is_emulated(value.kind)) return convert(library_("wide_to_integer", {value}), to);
  // An integer is widened by its own sign, which naga would take from the result.
  if (value.kind == Kind::i32 && to == Kind::u64) value = convert(value, Kind::i64);
  if (value.kind == Kind::u32 && to == Kind::i64) value = convert(value, Kind::u64);
  return code_.define(to, "convert", {value});
}

Scalar Arithmetic::reinterpret(Scalar value, Kind to) {
  const auto held_as = [&](Kind kind) { return is_emulated(kind) ? Kind::u64 : kind; };
  if (value.is_constant() || held_as(value.kind) == held_as(to))
    return {to, value.bits, value.name};
  return code_.define(to, "reinterpret", {value});
}

Scalar Arithmetic::unary(std::string_view sign, Scalar value) {
  if (sign == "!") {
    value = convert(value, Kind::boolean);
    return value.is_constant() ? Scalar{value.kind, value.bits ^ 1U}
                               : code_.define(value.kind, "not", {value});
  }
  if (sign == "~") return binary("^", value, integer(-1));
  if (!is_float(value.kind)) return binary("-", integer(0), value);
  if (!value.is_constant() && !is_emulated(value.kind))
    return code_.define(value.kind, "negate", {value});
  const Scalar sign_bit = is_wide(value.kind) ? integer(INT64_MIN, Kind::u64)  //
                                              : integer(INT32_MIN, Kind::u32);
  return reinterpret(binary("^", reinterpret(value, sign_bit.kind), sign_bit), value.kind);
}

Scalar Arithmetic::binary(std::string_view sign, Scalar a, Scalar b) {
  if (a.kind == Kind::boolean && b.kind == a.kind && (sign == "&" || sign == "|"))
    return sign == "&" ? select(a, b, {a.kind, 0}) : select(a, {a.kind, 1}, b);
  const bool is_shift = sign == "<<" || sign == ">>";
  const Kind kind = std::max({a.kind, is_shift ? a.kind : b.kind, Kind::i32});
  a = convert(a, kind);
  b = convert(b, is_shift ? Kind::u32 : kind);
  if (is_comparison(sign)) return compare(sign, a, b);
  if (a.is_constant() && b.is_constant())
    return {kind, with_value(a, [&](auto value) { return fold(sign, value, b.bits); })};
  if (is_neutral(sign, b)) return a;
  if ((sign == "+" || sign == "*" || sign == "|") && is_neutral(sign, a)) return b;
  if (sign == "%" && b.is(1)) return {kind, 0};
  if (kind != Kind::f64 || (floats_.has_float64 && floats_.are_strict))
    return code_.define(kind, sign, {a, b});
  if (sign == "-") return library_("wide_sum", {a, unary("-", b)});
  return library_(sign == "+" ? "wide_sum" : (sign == "*" ? "wide_product" : "wide_quotient"),
                  {a, b});
}

Scalar Arithmetic::compare(std::string_view sign, Scalar a, Scalar b) {
  if (sign == "!=") return unary("!", compare("==", a, b));
  if (sign[0] == '>') return compare(sign == ">" ? "<" : "<=", b, a);
  if (a.is_constant() && b.is_constant())
    return {Kind::boolean, with_value(a, [&](auto value) { return fold(sign, value, b.bits); })};
  if (!is_float(a.kind) || (floats_.are_strict && !is_emulated(a.kind)))
    return code_.define(Kind::boolean, sign, {a, b});
  return library_(sign == "<" ? "is_less" : (sign == "<=" ? "is_at_most" : "is_equal"), {a, b});
}

Scalar Arithmetic::select(Scalar condition, Scalar a, Scalar b) {
  if (condition.is_constant()) return condition.bits != 0 ? a : b;
  if (a.name == b.name && a.bits == b.bits) return a;
  if (a.kind == Kind::boolean && a.is(1) && b.is(0)) return condition;
  return code_.define(a.kind, "select", {condition, a, b});
}

}  // namespace nearmost::translator
