// pairwise: blocks of a distance matrix, from one register tile for every metric.
#include <algorithm>

#include "backends/cuda/ending.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kHalfLines = kTileRows / 2;

template <class Value>
struct Shared {
  using Real = RealFor<Value>;

  union {
    struct {
      Lines<Value> a;
      Lines<Value> b;
    } lines;
    Real sums[kHalfLines * kSumsStride];
  };
  alignas(16) Real totals[2 * kTileRows];
};

template <class T, class Value>
__device__ void load_lines_of(const Side& side, const Method& method, int64_t first_row,
                              int64_t column, Lines<Value>& lines) {
  constexpr int kTeams = kTileThreads / kTeamLanes;
  constexpr int kTurns = kTileRows / kTeams;
  const auto row_at = [&](int turn) {
    return min(first_row + team_in_block() + turn * kTeams, side.rows.count - 1);
  };
  Quad<T> quads[kTurns];
  load_strided_quads(side.rows, row_at, [&](int) { return column; }, quads);
#pragma unroll
  for (int turn = 0; turn < kTurns; ++turn) {
    lines[team_in_block() + turn * kTeams][team_lane()] =
        method.is_plain() ? values_of<Value>(quads[turn])
                          : place<Value>(quads[turn], method.weight_of(side, row_at(turn)),
                                         method.centre, column, method.unit);
  }
}

/// Out of line, so that each type's code stands once and not in every kernel.
template <class Value>
__device__ __noinline__ void load_lines(const Side& side, const Method& method, int64_t first_row,
                                        int64_t start, Lines<Value>& lines) {
  with_stored_type(side.rows.dtype, [&](auto element) {
    load_lines_of<decltype(element), Value>(side, method, first_row, start + team_lane() * kQuad,
                                            lines);
  });
}

/// For bits, a column is a 32-bit word.
template <>
__device__ void load_lines(const Side& side, const Method& /*method*/, int64_t first_row,
                           int64_t start, Lines<uint32_t>& lines) {
  const int64_t width = side.rows.width;
  const int quads =
      static_cast<int>(min(divide_up(width - 4 * start, 4 * kQuad), int64_t{kLineQuads}));
  for (int at = threadIdx.x; at < kTileRows * quads; at += kTileThreads) {
    const uint8_t* row = side.rows.row<uint8_t>(min(first_row + at / quads, side.rows.count - 1));
    Quad<uint8_t> words[kQuad];
    load_quads(row, 4 * (start + at % quads * kQuad), 4, width, has_whole_quads(row, width), words);
#pragma unroll
    for (int i = 0; i < kQuad; ++i)
      lines[at / quads][at % quads].values[i] = from_bits<uint32_t>(words[i]);
  }
}

template <class Real>
__device__ __noinline__ void end_half(const Pairs& pairs, const Ending& ending, const Real* sums,
                                      Totals<Real> totals, int64_t top, int64_t left, Part part) {
  ending.with_kind([&](auto form) {
    if (std::is_same_v<Real, double> && pairs.float64_entries) {
      end_lines<form.value, Real, Real>(pairs, ending, sums, totals, top, left, kHalfLines, part);
    } else {
      end_lines<form.value, Real, float>(pairs, ending, sums, totals, top, left, kHalfLines, part);
    }
  });
}

template <class Value>
__device__ __forceinline__ void end_part(const Pairs& pairs, const Ending& ending, TilePlace tile,
                                         Part part, Shared<Value>& shared,
                                         Value (&sums)[kSide][kSide]) {
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kSide / 2; ++i) {
#pragma unroll
      for (int j = 0; j < kSide; ++j) {
        shared.sums[a_line(i) * kSumsStride + b_line(j)] = sums[half * kSide / 2 + i][j];
        sums[half * kSide / 2 + i][j] = 0;
      }
    }
    __syncthreads();
    end_half(pairs, ending, shared.sums,
             {shared.totals + half * kHalfLines, shared.totals + kTileRows},
             tile.top + half * kHalfLines, tile.left, part);
  }
}

template <Step Kind, class Value>
__global__ void __launch_bounds__(kTileThreads, sizeof(Value) == 4 ? 2 : 1)
    sum_tiles(const __grid_constant__ Pairs pairs, const __grid_constant__ Method method,
              Scope scope) {
  extern __shared__ Quad<double> shared_memory[];
  auto& shared = *reinterpret_cast<Shared<Value>*>(shared_memory);
  const TilePlace tile(pairs);
  if (!tile.is_wanted(pairs) ||
      (scope == Scope::doubted && pairs.doubts[blockIdx.x] <= pairs.most_doubts))
    return;
  shared.totals[threadIdx.x] = own_total(pairs, tile);

  // Counts and maxima have no rounding, and float64 sums of a float32 result have more than enough.
  constexpr bool kRounds = Kind != Step::largest && Kind != Step::unequal && Kind != Step::bits;
  const bool has_parts = kRounds && (sizeof(Value) == 4 || pairs.float64_entries);
  const int64_t width = Kind == Step::bits ? divide_up(pairs.a.rows.width, 4) : pairs.a.rows.width;
  Value sums[kSide][kSide] = {};
  for (int64_t start = 0; start < width; start += kColumnPadding) {
    __syncthreads();
    load_lines<Value>(pairs.a, method, tile.top, start, shared.lines.a);
    load_lines<Value>(pairs.b, method, tile.left, start, shared.lines.b);
    __syncthreads();
    accumulate_tile<Kind, Value>(shared.lines.a, shared.lines.b, width - start, method.p, sums);
    const int64_t done = start + kColumnPadding;
    if (done >= width || (has_parts && done % kChainColumns == 0)) {
      end_part(pairs, method.ending, tile, {has_parts && done > kChainColumns, done >= width},
               shared, sums);
    }
  }
}

}  // namespace

void CudaQueue::pairwise(const Pairs& pairs, const Method& method, Scope scope) {
  // Up to this many entries, splitting takes longer to launch than thin tiles take to run.
  constexpr int64_t kSmallProduct = int64_t{1} << 18;
  const Matrix& a = pairs.a.rows;
  const Matrix& b = pairs.b.rows;
  const bool is_small = method.step == Step::product && a.width <= kChainColumns &&
                        pairs.all_rows * pairs.all_columns <= kSmallProduct;
  if (scope == Scope::all && suits_thin_tiles(a, b, method) &&
      (is_small || std::min(pairs.all_rows, pairs.all_columns) <= kThinRows))
    return thin_tiles(pairs, method);
  if (method.step == Step::product && !method.float64_sums) return split_product(pairs, method);
  with_step(method.step, method.float64_sums || a.width > kWidestFloat32,
            [&](auto kind, auto value) {
              using Value = decltype(value);
              if constexpr (kind.value != Step::product || std::is_same_v<Value, double>) {
                launch("pairwise", sum_tiles<kind.value, Value>,
                       {blocks_for(pairs.tile_rows() * pairs.tile_columns(), 1), kTileThreads,
                        sizeof(Shared<Value>)},
                       pairs, method, scope);
              }
            });
}

}  // namespace nearmost::cuda
