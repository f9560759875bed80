// Brings new rows to an index's own type, without losing a value.
#include "table/narrowing.hpp"

#include <algorithm>
#include <cfloat>
#include <format>
#include <span>

#include "core/element.hpp"
#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "runtime/devices.hpp"

namespace nearmost {
namespace {

constexpr int64_t kPieceValues = int64_t{1} << 20;

/// Equal to `value` if the type can hold that.
template <class T>
T narrowed(double value) {
  const auto single = static_cast<float>(std::clamp<double>(value, -FLT_MAX, FLT_MAX));
  const auto bits = from_bits<uint32_t>(single);
  if constexpr (std::is_same_v<T, BFloat16>) {
    return {static_cast<uint16_t>(bits >> 16U)};
  } else if constexpr (std::is_same_v<T, Float16>) {
    // The factor moves the exponent to float16's bias, and subnormal values to their place.
    const auto moved = from_bits<uint32_t>(std::min(std::abs(single), 65504.0F) * 0x1p-112F);
    return {static_cast<uint16_t>((bits >> 16U & 0x8000U) | moved >> 13U)};
  } else {
    return static_cast<T>(
        std::clamp<double>(value, std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max()));
  }
}

template <class T>
void narrow_rows(Call& call, const Input& input, DType dtype, T* to) {
  const Matrix& all = input.matrix;
  Call host(call, backend_of(Memory::host()));
  const Resident wide = borrow(host, input, DType::float64, Use::scratch);
  const int64_t piece_rows = divide_up(kPieceValues, all.width);
  std::vector<T> piece;
  for (int64_t first = 0; first < all.count; first += piece_rows) {
    piece.clear();
    for (int64_t row = first; row < std::min(first + piece_rows, all.count); ++row) {
      for (const double value : std::span(wide.matrix.row<double>(row), all.width)) {
        if (!std::isfinite(value)) refuse_non_finite(input.name, row);
        if (value_of(piece.emplace_back(narrowed<T>(value))) == value) continue;
        throw ValueError(std::format(
            "row {0} of {1} has {2}, which the index's {3} cannot hold; convert the {4} to {3} "
            "yourself if rounding is acceptable",
            row, input.name, value, name_of(dtype), name_of(all.dtype)));
      }
    }
    move_bytes(call, call.queue(), to + first * all.width, piece.data(),
               std::ssize(piece) * int64_t{sizeof(T)});
  }
}

}  // namespace

void copy_exactly(Call& call, const Input& input, DType dtype, void* to) {
  const DType from = input.matrix.dtype;
  if (stored_as(from) == dtype || result_type(from, dtype) == dtype)
    return copy_into(call, input, dtype, to);
  with_stored_type(
      dtype, [&]<class T>(T /*element*/) { narrow_rows(call, input, dtype, static_cast<T*>(to)); });
}

}  // namespace nearmost
