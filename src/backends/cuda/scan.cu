// scan: the direct path's float32 tile, with its test applied in registers.
#include "backends/cuda/tile.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = kTileThreads;
constexpr int kTeams = kThreads / kTeamLanes;

struct Shared {
  Lines<float> queries;
  Lines<float> rows;
  float reaches[kTileRows];
  float allowances[kTileRows];
  uint32_t numbers[kTileRows];
};

template <class T>
__device__ void load(const SegmentView& segment, const Batch& batch, int64_t first_query,
                     int64_t start, Shared& shared) {
  const int64_t width = segment.rows.width;
  const int64_t column = start + team_lane() * kQuad;
#pragma unroll 2
  for (int line = team_in_block(); line < kTileRows; line += kTeams) {
    const int64_t query = min(first_query + line, batch.queries.count - 1);
    shared.queries[line][team_lane()] =
        load_padded(batch.placed + query * batch.padded_width, column);

    const uint32_t number = shared.numbers[line];
    Quad<float> placed{};
    if (number != kNoRow && shared.allowances[line] != kWildRadius) {
      const T* row = segment.rows.row<T>(number);
      const Quad<T> quad = load_quad(row, column, width, has_whole_quads(row, width));
      placed = place<float>(quad, segment.weight(number), segment.frame.centre, column,
                            segment.frame.unit);
    }
    shared.rows[line][team_lane()] = placed;
  }
}

/// Lowers each query's reach to what the tile's own nearest rows give, unmeasured. Each of the
/// threads that share a query puts up one row.
template <bool IsDot>
__device__ void tighten(const Frame& frame, const Batch& batch, int64_t first_query, Shared& shared,
                        const float (&sums)[kSide][kSide]) {
  static_assert(sizeof shared.queries >= kTileRows * kThreadsPerSide * sizeof(float));
  auto* leasts = reinterpret_cast<float (*)[kTileRows]>(shared.queries);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kSide; ++i) {
    float least = kFloatInfinity;
#pragma unroll
    for (int j = 0; j < kSide; ++j) {
      if (shared.numbers[b_line(j)] != kNoRow)
        least = fminf(least, IsDot ? -sums[i][j] : sums[i][j]);
    }
    leasts[b_line(0)][a_line(i)] = least;
  }
  __syncthreads();
  if (const int line = threadIdx.x; line < kTileRows && first_query + line < batch.queries.count) {
    float allowance = 0;
#pragma unroll 4
    for (int row = 0; row < kTileRows; ++row)
      allowance = fmaxf(allowance, shared.numbers[row] != kNoRow ? shared.allowances[row] : 0);
    float cutoff = -kFloatInfinity;
#pragma unroll 1
    for (int i = 0; i < kThreadsPerSide; ++i) {
      int below = 0;
      for (int other = 0; other < kThreadsPerSide; ++other)
        below += leasts[other][line] < leasts[i][line] ? 1 : 0;
      if (below < batch.needed()) cutoff = fmaxf(cutoff, leasts[i][line]);
    }
    const EncodedQuery& query = batch.encoded[first_query + line];
    const float upper = direct_upper(frame, cutoff, query.drift, allowance);
    shared.reaches[line] =
        fminf(shared.reaches[line], limit_over(frame, query, upper) + query.drift);
  }
  __syncthreads();
}

template <bool IsDot>
__device__ void test(const SegmentView& segment, const Batch& batch, int64_t first_query,
                     const Shared& shared, const float (&sums)[kSide][kSide]) {
  uint64_t kept = 0;
#pragma unroll
  for (int i = 0; i < kSide; ++i) {
#pragma unroll
    for (int j = 0; j < kSide; ++j) {
      const float bound =
          direct_bound(segment.frame, shared.reaches[a_line(i)], shared.allowances[b_line(j)]);
      if ((IsDot ? -sums[i][j] : sums[i][j]) <= bound) kept |= uint64_t{1} << (i * kSide + j);
    }
  }
  for (; kept != 0; kept &= kept - 1) {
    const int pair = __ffsll(static_cast<long long>(kept)) - 1;
    const int64_t query = first_query + a_line(pair / kSide);
    const uint32_t row = shared.numbers[b_line(pair % kSide)];
    if (query < batch.queries.count && row != kNoRow &&
        !loses_tie(batch.encoded[query], segment.id_of(row), batch.worst(query))) {
      append(batch.chosen, query, row);
    }
  }
}

template <bool IsDot, class T>
__global__ void __launch_bounds__(kThreads, 2)
    scan_tiles(const __grid_constant__ SegmentView segment, const __grid_constant__ Batch batch,
               int64_t first_tile, unsigned query_tiles) {
  __shared__ Shared shared;
  const int64_t tile = first_tile + blockIdx.x / query_tiles;
  const int64_t first_query = int64_t{blockIdx.x % query_tiles} * kTileRows;
  if (is_redundant(segment.tiles[tile], batch.copies_needed())) return;

  if (const int line = threadIdx.x; line < kTileRows) {
    const Slot slot = segment.slots[tile * kTileRows + line];
    shared.numbers[line] = slot.row;
    shared.allowances[line] = direct_allowance(segment.frame, slot);
    const int64_t query = min(first_query + line, batch.queries.count - 1);
    shared.reaches[line] = batch.limit(segment.frame, query) + batch.encoded[query].drift;
  }

  float sums[kSide][kSide] = {};
  const auto width = static_cast<int>(segment.rows.width);
  for (int start = 0; start < width; start += kColumnPadding) {
    __syncthreads();
    load<T>(segment, batch, first_query, start, shared);
    __syncthreads();
    accumulate_tile<IsDot ? Step::product : Step::squares>(shared.queries, shared.rows,
                                                           width - start, 0.0F, sums);
  }
  // Later rounds have a limit that is as tight.
  if (first_tile == 0 && batch.needed() <= kThreadsPerSide && !batch.filter.is_active())
    tighten<IsDot>(segment.frame, batch, first_query, shared, sums);
  test<IsDot>(segment, batch, first_query, shared, sums);
}

}  // namespace

void CudaQueue::scan(const SegmentView& segment, const Batch& batch, TileRange tiles) {
  const unsigned query_tiles = blocks_for(batch.queries.count, kTileRows);
  with_stored_type(segment.rows.dtype, [&](auto element) {
    using T = decltype(element);
    const auto kernel =
        segment.frame.metric == Metric::dot ? scan_tiles<true, T> : scan_tiles<false, T>;
    launch("scan", kernel, {blocks_for(query_tiles * tiles.count, 1), kThreads}, segment, batch,
           tiles.first, query_tiles);
  });
}

}  // namespace nearmost::cuda
