// The int8 tile for any processor, in the compiler's generic vectors.
#include "backends/cpu/int8/tile.hpp"

namespace nearmost::cpu {
namespace {

struct Isa {
  using Vector = Int32x4;
  using Pairs = std::int16_t __attribute__((vector_size(16)));
  static constexpr int kVectors = 2;
  static constexpr int kQueries = 4;
  static constexpr int kRowBias = 0;

  static Vector dot(Vector sums, Vector rows, Vector query) {
    const auto low = [](Vector codes) { return Pairs(UnsignedPairs(codes) << 8U) >> 8; };
    const auto high = [](Vector codes) { return Pairs(codes) >> 8; };
    // Two products of at most 127 * 127 fit in 16 bits.
    const auto pairs = Vector(low(rows) * low(query) + high(rows) * high(query));
    return sums + (pairs >> 16) + (Vector(Unsigned(pairs) << 16U) >> 16);
  }

  static unsigned at_least(Vector sums, Vector least) {
    const Vector bits = (sums >= least) & Vector{1, 2, 4, 8};
    return bits[0] | bits[1] | bits[2] | bits[3];
  }

 private:
  using Unsigned = std::uint32_t __attribute__((vector_size(16)));
  using UnsignedPairs = std::uint16_t __attribute__((vector_size(16)));
};

}  // namespace

constinit const Int8Kernel kPortable = Int8Tile<Isa>::kernel();

}  // namespace nearmost::cpu
