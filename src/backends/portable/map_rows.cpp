// map_rows: normalize, softmax and dot. A crew holds its piece of a row in registers.
#include <algorithm>
#include <bit>

#include "backends/portable/rows.hpp"
#include "backends/portable/totals.hpp"

namespace nearmost::portable {
namespace {

using Phase = RowMap::Phase;

constexpr int kValues = kRowPiece / kMostThreads;
constexpr int kQuads = kValues / kQuad;

/// The columns that one thread takes of a piece.
struct Share {
  int count;
  int first;
  int stride;
  bool whole_quads;

  int column_of(int i) const { return first + i / kQuad * stride + i % kQuad; }
};

template <class Real>
struct Held {
  Real values[kValues];
};

/// Places past the end hold 0.
template <class T>
Held<RealFor<T>> load_share(const T* piece, const Share& share) {
  Held<RealFor<T>> held;
#pragma unroll
  for (int i = 0; i < kValues; i += kQuad) {
    const Quad<T> quad = load_quad(piece, share.column_of(i), share.count, share.whole_quads);
#pragma unroll
    for (int c = 0; c < kQuad; ++c) held.values[i + c] = value_of(quad.values[c]);
  }
  return held;
}

template <class Real>
void store_share(Real* piece, const Share& share, const Held<Real>& held, Scaling<Real> scaling) {
#pragma unroll
  for (int i = 0; i < kValues; i += kQuad) {
    Quad<Real> quad;
#pragma unroll
    for (int c = 0; c < kQuad; ++c) quad.values[c] = scaled_by(held.values[i + c], scaling);
    store_quad(piece, share.column_of(i), share.count, share.whole_quads, quad);
  }
}

template <class Real>
Partial product_of_shares(const Held<Real>& a, const Held<Real>& b, bool is_squares) {
  if constexpr (sizeof(Real) == 4) {
    // Among values this small, nothing overflows, and what underflows is little beside such a sum.
    float sum = 0;
    uint32_t peak = 0;
#pragma unroll
    for (int i = 0; i < kValues; ++i) {
      sum = std::fma(a.values[i], b.values[i], sum);
      peak = larger(peak, larger(size_bits_of(a.values[i]), size_bits_of(b.values[i])));
    }
    if (peak == 0 || (peak < size_bits_of(0x1p20F) && !is_tiny(sum))) return {sum, 0};
  }
  return sum_in_range<Real>(is_squares, [&](double factor) {
    double sum = 0;
    for (int i = 0; i < kValues; ++i) sum += (a.values[i] * factor) * (b.values[i] * factor);
    return sum;
  });
}

/// The shift is finite unless a value is +inf, so that a piece of -inf sums to 0 and not to NaN.
template <class Real>
Real shift_for(const Held<Real>& held, const Share& share, Crew crew) {
  auto shift = static_cast<Real>(sizeof(Real) == 4 ? -0x1.FFFFFEp127 : -kLargestDouble);
#pragma unroll
  for (int i = 0; i < kValues; ++i)
    shift = share.column_of(i) < share.count && held.values[i] > shift ? held.values[i] : shift;
  return crew.most(shift);
}

/// Turns the values into exp(value - shift), and returns their sum.
template <class Real>
Real exponentiate(Held<Real>& held, const Share& share, Real shift) {
  Real sum = 0;
#pragma unroll
  for (int i = 0; i < kValues; ++i) {
    held.values[i] = share.column_of(i) < share.count ? std::exp(held.values[i] - shift) : 0;
    sum += held.values[i];
  }
  return sum;
}

template <class T>
void map_piece(const RowMap& map, Crew crew, bool whole_quads) {
  using Real = RealFor<T>;
  const int64_t row = map.phase == Phase::whole ? crew.number() : crew.number() / map.pieces;
  const int64_t first = map.phase == Phase::whole ? 0 : crew.number() % map.pieces * map.piece;
  const bool is_there = row < map.a.count;
  const Share share{is_there ? static_cast<int>(smaller(map.piece, map.a.width - first)) : 0,
                    crew.member() * kQuad, crew.size() * kQuad, whole_quads};
  Held<Real> held = load_share(map.a.row<T>(row) + first, share);

  const bool has_total = map.phase == Phase::write;
  Partial total = has_total && is_there ? map.partials[row * map.pieces] : Partial{};
  if (map.kind == RowMap::Kind::softmax) {
    const Real shift = has_total ? static_cast<Real>(total.shift) : shift_for(held, share, crew);
    const Real sum = exponentiate(held, share, shift);
    if (!has_total) total = {crew.sum(sum), shift};
  } else if (map.kind == RowMap::Kind::dot) {
    total = total_of<Real>(
        product_of_shares(held, load_share(map.b.row<T>(row) + first, share), false), crew);
  } else if (!has_total) {
    total = total_of<Real>(product_of_shares(held, held, true), crew);
  }

  auto* out = static_cast<Real*>(map.out);
  if (map.phase == Phase::reduce) {
    if (is_there && crew.leads()) map.partials[crew.number()] = total;
  } else if (map.kind == RowMap::Kind::dot) {
    if (is_there && crew.leads()) out[row] = static_cast<Real>(dot_of(total));
  } else {
    store_share(out + row * map.a.width + first, share, held,
                map.kind == RowMap::Kind::softmax
                    ? Scaling<Real>{1, 1 / static_cast<Real>(total.sum)}
                    : unit_scaling<Real>(total));
  }
}

NEARMOST_KERNEL void map_pieces(const RowMap& map, int crew_size, bool whole_quads) {
  known(map.kind);
  known(map.phase);
  with_stored_type(known(map.a.dtype), [&](auto element) {
    map_piece<decltype(element)>(map, Crew(known(crew_size)), known(whole_quads));
  });
}

NEARMOST_KERNEL void combine_pieces(const RowMap& map, bool is_float64) {
  const Crew crew(kGroupThreads);
  Partial* parts = map.partials + group_number() * map.pieces;
  double shift = -kInfinity;
  for (int64_t i = crew.member(); i < map.pieces; i += kGroupThreads)
    shift = fmax(shift, parts[i].shift);
  shift = crew.most(shift);
  double sum = 0;
  for (int64_t i = crew.member(); i < map.pieces; i += kGroupThreads)
    sum += sum_at(map.kind, parts[i], shift);
  const Partial total{crew.sum(sum), shift};
  if (!crew.leads()) return;
  parts[0] = total;
  if (map.kind != RowMap::Kind::dot) return;
  if (known(is_float64)) {
    static_cast<double*>(map.out)[group_number()] = dot_of(total);
  } else {
    static_cast<float*>(map.out)[group_number()] = static_cast<float>(dot_of(total));
  }
}

}  // namespace

void PortableQueue::map_rows(const RowMap& map) {
  if (map.phase == Phase::combine) {
    return launch(KERNEL(combine_pieces), {map.a.count, kMostThreads}, map,
                  map.a.dtype == DType::float64);
  }
  // Crews of fewer than eight threads would each read only part of a cache line at a time. Each
  // size takes a program, so there are none between that and a thread alone.
  const int64_t quads = divide_up(std::min(map.piece, map.a.width), kQuad);
  const auto crew = static_cast<int>(
      std::bit_ceil<uint64_t>(std::max(divide_up(quads, kQuads), int64_t{quads > kQuads ? 8 : 1})));
  const bool whole_quads =
      rows_have_whole_quads(map.a) &&
      (map.kind == RowMap::Kind::dot ? rows_have_whole_quads(map.b)
                                     : rows_have_whole_quads({map.out, DType::float32}));
  launch(KERNEL(map_pieces), threads_for(map.a.count * map.pieces, crew), map, crew, whole_quads);
}

}  // namespace nearmost::portable
