// pairwise for float32 products: split rows on tensor cores.
#include <cuda_pipeline_primitives.h>

#include <algorithm>

#include "backends/cuda/ending.cuh"
#include "backends/cuda/split.cuh"

namespace nearmost::cuda {
namespace {

// Eight warps, two down and four across, each with 64 by 32 pairs.
constexpr int kWarpsAcross = 4;
constexpr int kDown = 4;    // fragments of 16 rows
constexpr int kAcross = 4;  // fragments of 8 columns
constexpr int kSteps = 2;   // of 16 columns, in a stage
constexpr int kStages = 3;  // as many as fit the smaller chips' shared memory
constexpr int kChunks = sizeof(SplitLine) / 16;

/// Chunk c of line l is at place c ^ (l % 8), so that eight lines' chunks are in different banks.
using StageLines = uint4[kTileRows][kChunks];
using Sums = float[kDown][kAcross][4];

struct Shared {
  union {
    StageLines stages[kStages][2];
    float sums[kTileRows * kSumsStride];
  };
  SplitTerms terms[2][kTileRows];
  float totals[2 * kTileRows];
};

/// One thread's part in copying one side's lines to the stages.
template <bool HighOnly>
class LineCopier {
  static constexpr int kLinesAtOnce = kTileThreads / kChunks;

 public:
  __device__ LineCopier(const SplitRows& split, int64_t first, int64_t rows)
      : first_(reinterpret_cast<const uint4*>(split.lines + first * split.stages) +
               threadIdx.x % kChunks),
        stages_(split.stages),
        last_line_(min(rows - first, int64_t{kTileRows}) - 1) {}

  __device__ void copy(int stage, StageLines& to) const {
    const int chunk = threadIdx.x % kChunks;
    if (HighOnly && chunk >= kChunks / 2) return;
#pragma unroll
    for (int turn = 0; turn < kTileRows / kLinesAtOnce; ++turn) {
      const int line = turn * kLinesAtOnce + threadIdx.x / kChunks;
      __pipeline_memcpy_async(&to[line][chunk ^ line % 8],
                              first_ + (int64_t{min(line, last_line_)} * stages_ + stage) * kChunks,
                              sizeof(uint4));
    }
  }

 private:
  const uint4* first_;
  int stages_;
  int last_line_;
};

/// A warp's operands for one step, of the high parts or the low.
struct Operands {
  uint32_t a[kDown][4];
  uint32_t b[kAcross / 2][4];

  __device__ __forceinline__ void load(const StageLines (&stage)[2], int first_chunk) {
    const int lane = threadIdx.x % kWarp;
    const int warp = threadIdx.x / kWarp;
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
      const int line = (warp / kWarpsAcross * kDown + i) * 16 + lane % 16;
      ptx::load_matrices(
          a[i], ptx::shared_address(&stage[0][line][(first_chunk + lane / 16) ^ lane % 8]));
    }
#pragma unroll
    for (int j = 0; j < kAcross / 2; ++j) {
      const int line = (warp % kWarpsAcross * kAcross + 2 * j + lane / 16) * 8 + lane % 8;
      ptx::load_matrices(
          b[j], ptx::shared_address(&stage[1][line][(first_chunk + lane / 8 % 2) ^ lane % 8]));
    }
  }
};

__device__ __forceinline__ void multiply(const Operands& left, const Operands& right, Sums& sums) {
#pragma unroll
  for (int i = 0; i < kDown; ++i) {
#pragma unroll
    for (int j = 0; j < kAcross; ++j)
      ptx::mma_half(sums[i][j], left.a[i], right.b[j / 2][j % 2 * 2],
                    right.b[j / 2][j % 2 * 2 + 1]);
  }
}

/// Tensor cores truncate as they add. So the small products go in first, and after each stage the
/// sums move to `totals` with proper rounding, leaving only that rounding's error behind.
template <bool HighOnly>
__device__ __forceinline__ void multiply_stage(const StageLines (&stage)[2], Sums& sums,
                                               Sums& totals) {
  Operands high[kSteps];
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    high[step].load(stage, 2 * step);
    if constexpr (!HighOnly) {
      Operands low;
      low.load(stage, kChunks / 2 + 2 * step);
      multiply(high[step], low, sums);
      multiply(low, high[step], sums);
    }
  }
#pragma unroll
  for (const Operands& operands : high) multiply(operands, operands, sums);
  if constexpr (!HighOnly) {
#pragma unroll
    for (int at = 0; at < kDown * kAcross * 4; ++at) {
      float& sum = sums[at / 16][at / 4 % 4][at % 4];
      float& total = totals[at / 16][at / 4 % 4][at % 4];
      const float next = total + sum;
      sum -= next - total;
      total = next;
    }
  }
}

/// Undoes the scaling. A plain product is a doubt if what the split lost could matter beside it.
__device__ __forceinline__ void lay_out(const Sums& sums, bool checks_loss, Shared& shared) {
  constexpr float kAllowedShare = 0x1p-18F;
  const int lane = threadIdx.x % kWarp;
  const int warp = threadIdx.x / kWarp;
  const int first_line = warp / kWarpsAcross * kDown * 16 + lane / 4;
  const int first_column = warp % kWarpsAcross * kAcross * 8 + lane % 4 * 2;
  SplitTerms across[kAcross][2];
#pragma unroll
  for (int at = 0; at < 2 * kAcross; ++at)
    across[at / 2][at % 2] = shared.terms[1][first_column + at / 2 * 8 + at % 2];
#pragma unroll
  for (int i = 0; i < 2 * kDown; ++i) {
    const SplitTerms a = shared.terms[0][first_line + 8 * i];
    const auto unscaled = [&](float sum, SplitTerms b) {
      const bool is_doubt =
          checks_loss && a.lost + b.lost > fabsf(sum) * (kAllowedShare / kScaledPeak);
      return is_doubt ? NAN : sum * (a.unscale * b.unscale);
    };
#pragma unroll
    for (int j = 0; j < kAcross; ++j) {
      const float* pair = &sums[i / 2][j][i % 2 * 2];
      *reinterpret_cast<float2*>(
          &shared.sums[(first_line + 8 * i) * kSumsStride + first_column + 8 * j]) = {
          unscaled(pair[0], across[j][0]), unscaled(pair[1], across[j][1])};
    }
  }
}

/// The sums are laid out, and no thread is still writing them.
__device__ __forceinline__ void end_tile(const Pairs& pairs, const Ending& ending, TilePlace tile,
                                         const Shared& shared) {
  const Totals<float> totals{shared.totals, shared.totals + kTileRows};
  if (ending.kind == Ending::Kind::root) {
    end_lines<Ending::Kind::root, float, float>(pairs, ending, shared.sums, totals, tile.top,
                                                tile.left, kTileRows, {});
  } else {
    end_lines<Ending::Kind::linear, float, float>(pairs, ending, shared.sums, totals, tile.top,
                                                  tile.left, kTileRows, {});
  }
}

/// Where there are too few tiles to fill the chip, blocks along y share a tile's columns. Each adds
/// to a tile of sums of its own, as do later spans of columns, and `end_parts` adds those up.
struct Parts {
  static constexpr int kTileSums = kTileRows * kTileRows;

  double* sums = nullptr;  ///< null if one block takes all the columns
  unsigned count = 1;

  __device__ double* of(unsigned part) const {
    return sums + (int64_t{blockIdx.x} * count + part) * kTileSums;
  }
  __device__ static int in_shared(int place) {
    return place / kTileRows * kSumsStride + place % kTileRows;
  }
};

template <bool HighOnly>
__global__ void __launch_bounds__(kTileThreads, HighOnly ? 2 : 1)
    multiply_tiles(const __grid_constant__ Pairs pairs, const Ending ending, SplitRows a,
                   SplitRows b, Parts parts, bool checks_loss) {
  extern __shared__ Shared shared_memory[];
  Shared& shared = shared_memory[0];
  const TilePlace tile(pairs);
  if (!tile.is_wanted(pairs)) return;

  const int first = a.stages * blockIdx.y / gridDim.y;
  const int end = a.stages * (blockIdx.y + 1) / gridDim.y;
  const LineCopier<HighOnly> a_copier(a, tile.top, pairs.a.rows.count);
  const LineCopier<HighOnly> b_copier(b, tile.left, pairs.b.rows.count);
  const auto copy = [&](int stage) {
    if (stage < end) {
      a_copier.copy(stage, shared.stages[stage % kStages][0]);
      b_copier.copy(stage, shared.stages[stage % kStages][1]);
    }
    __pipeline_commit();
  };
  for (int stage = first; stage < first + kStages - 1; ++stage) copy(stage);

  const int side = threadIdx.x / kTileRows;
  shared.terms[side][threadIdx.x % kTileRows] = (side == 0 ? a : b).terms[own_row(pairs, tile)];
  shared.totals[threadIdx.x] = own_total(pairs, tile);

  Sums sums = {};
  Sums totals = {};
  for (int stage = first; stage < end; ++stage) {
    __pipeline_wait_prior(kStages - 2);
    __syncthreads();  // this stage has arrived, and every warp has left the last
    copy(stage + kStages - 1);
    multiply_stage<HighOnly>(shared.stages[stage % kStages], sums, totals);
  }

  __syncthreads();
  lay_out(HighOnly ? sums : totals, checks_loss, shared);
  __syncthreads();
  if (parts.sums == nullptr) return end_tile(pairs, ending, tile, shared);
#pragma unroll 8
  for (int place = threadIdx.x; place < Parts::kTileSums; place += kTileThreads) {
    parts.of(blockIdx.y)[place] += shared.sums[Parts::in_shared(place)];
  }
}

__global__ void __launch_bounds__(kTileThreads)
    end_parts(const __grid_constant__ Pairs pairs, const Ending ending, Parts parts) {
  constexpr int kInFlight = 16;
  extern __shared__ Shared shared_memory[];
  Shared& shared = shared_memory[0];
  const TilePlace tile(pairs);
  if (!tile.is_wanted(pairs)) return;
  shared.totals[threadIdx.x] = own_total(pairs, tile);
  const int64_t places = min(int64_t{kTileRows}, pairs.a.rows.count - tile.top) * kTileRows;
  for (int first = threadIdx.x; first < places; first += kInFlight * kTileThreads) {
    double sums[kInFlight] = {};
    for (unsigned part = 0; part < parts.count; ++part) {
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) sums[i] += parts.of(part)[first + i * kTileThreads];
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i)
      shared.sums[Parts::in_shared(first + i * kTileThreads)] = sums[i];
  }
  __syncthreads();
  end_tile(pairs, ending, tile, shared);
}

}  // namespace

void CudaQueue::split_product(const Pairs& pairs, const Method& method) {
  constexpr int64_t kShortestPart = 16 * kColumnPadding;  // a shorter one would not repay its sums
  const int64_t width = pairs.a.rows.width;
  const unsigned tiles = blocks_for(pairs.tile_rows() * pairs.tile_columns(), 1);
  // Blocks are rounded up to whole tiles; the spare eighth keeps that from costing a second span.
  const int64_t longest_span = round_up(
      kSideBytes / (2 * (pairs.a.rows.count + pairs.b.rows.count)) * 9 / 8, kColumnPadding);
  const int64_t span = round_up(divide_up(width, divide_up(width, longest_span)), kColumnPadding);

  const int64_t part_bytes = int64_t{tiles} * Parts::kTileSums * sizeof(double);
  const auto most_parts = std::min<int64_t>({gpu_.multiprocessors / tiles, span / kShortestPart,
                                             gpu_.pool->scratch_bytes(INT64_MAX) / part_bytes});
  Parts parts{nullptr, static_cast<unsigned>(std::max<int64_t>(most_parts, 1))};
  const int64_t parts_bytes = part_bytes * parts.count;
  const Buffer parts_room =
      parts.count > 1 || span < width ? allocate(parts_bytes, Use::scratch) : nullptr;
  parts.sums = static_cast<double*>(parts_room.get());
  if (parts_room) fill(parts.sums, 0, parts_bytes);

  // The other products' errors are judged against the rows' norms, beside which the loss is
  // nothing.
  const bool checks_loss = method.is_plain() && !method.half_products;
  for (int64_t first = 0; first < width; first += span) {
    Method shifted = method;
    if (method.centre != nullptr) shifted.centre += first;
    const auto split_span = [&](const Side& side, SplitRows& rows) {
      return split({side.rows.slice_columns(first, std::min(span, width - first)), side.terms},
                   shifted, rows);
    };
    SplitRows a{};
    SplitRows b{};
    const Buffer owners[] = {split_span(pairs.a, a), split_span(pairs.b, b)};
    launch("pairwise", method.half_products ? multiply_tiles<true> : multiply_tiles<false>,
           {{tiles, parts.count}, kTileThreads, sizeof(Shared)}, pairs, method.ending, a, b, parts,
           checks_loss);
  }
  if (parts_room)
    launch("pairwise", end_parts, {tiles, kTileThreads, sizeof(Shared)}, pairs, method.ending,
           parts);
}

}  // namespace nearmost::cuda
