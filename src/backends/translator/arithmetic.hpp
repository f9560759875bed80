// C++'s arithmetic on scalars. What is constant is computed here, and what a language lacks is left
// to library.hpp.
#pragma once

#include "backends/translator/code.hpp"

namespace nearmost::translator {

/// What a device's floating-point numbers can be trusted with.
struct Floats {
  bool has_float64 = true;
  /// If not, its compiler may reorder sums and assume that there is no NaN.
  bool are_strict = true;
};

class Arithmetic {
 public:
  using Library = std::function<Scalar(std::string_view function, std::vector<Scalar> arguments)>;

  Arithmetic(Code& code, Floats floats, Library library)
      : code_(code), floats_(floats), library_(std::move(library)) {}

  Scalar convert(Scalar value, Kind to);
  /// Between kinds of one size.
  Scalar reinterpret(Scalar value, Kind to);
  Scalar unary(std::string_view sign, Scalar value);
  Scalar binary(std::string_view sign, Scalar a, Scalar b);
  Scalar select(Scalar condition, Scalar a, Scalar b);

 private:
  bool is_emulated(Kind kind) const { return kind == Kind::f64 && !floats_.has_float64; }
  Scalar compare(std::string_view sign, Scalar a, Scalar b);

  Code& code_;
  Floats floats_;
  Library library_;
};

inline Scalar integer(int64_t value, Kind kind = Kind::i32) {
  return {kind, is_wide(kind) ? static_cast<uint64_t>(value) : static_cast<uint32_t>(value)};
}

}  // namespace nearmost::translator
