// pairwise for float32 products, on tensor cores.
//
// Each row is scaled by a power of two and split into two float16 parts, x = high + low, which hold
// 22 bits of it. Three products then give a b = high high + high low + low high to 3 * 2^-22.
#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>

#include <algorithm>
#include <bit>

#include "backends/cuda/crew.cuh"
#include "backends/cuda/ending.cuh"

namespace nearmost::cuda {
namespace {

/// kColumnPadding columns of one row.
struct alignas(16) SplitLine {
  Quad<__half> high[kLineQuads];
  Quad<__half> low[kLineQuads];
};

/// A scaled row's peak is below this.
constexpr float kScaledPeak = 0x1p15F;

struct alignas(8) SplitTerms {
  float unscale;  ///< NaN for a row too large, too small or not finite, whose entries are doubts
  /// The scaled errors of the values so far below the peak that 22 bits were not kept, summed.
  float lost;
};

struct SplitRows {
  SplitLine* lines;
  SplitTerms* terms;
  int stages;
};

constexpr int kSplitThreads = 512;
constexpr int kSplitQuads = 4;

template <class T>
__global__ void __launch_bounds__(kSplitThreads)
    split_rows(const Side side, const Method method, SplitRows split, int crew_size) {
  const Crew crew(crew_size);
  const int64_t row = int64_t{blockIdx.x} * (blockDim.x / crew_size) + threadIdx.x / crew_size;
  if (row >= side.rows.count) return;
  const auto for_each_placed = [&](auto visit) {
    const double weight = method.weight_of(side, row);
    const T* values = side.rows.row<T>(row);
    const int stride = crew_size * kQuad;
    const int64_t end = int64_t{split.stages} * kColumnPadding;
    for (int64_t first = crew.member() * kQuad; first < end; first += kSplitQuads * stride) {
      Quad<T> quads[kSplitQuads];
      load_quads(values, first, stride, side.rows.width, has_whole_quads(values, side.rows.width),
                 quads);
#pragma unroll
      for (int i = 0; i < kSplitQuads; ++i) {
        const int64_t column = first + i * stride;
        if (column < end) visit(column, place<float>(quads[i], weight, method.centre, column, 1));
      }
    }
  };

  float peak = 0;
  float size = 0;
  for_each_placed([&](int64_t /*column*/, const Quad<float>& placed) {
#pragma unroll
    for (const float value : placed.values) {
      peak = fmaxf(peak, fabsf(value));
      size += fabsf(value);
    }
  });
  peak = crew.most(peak);
  size = crew.sum(size);
  const bool is_tame = size == 0 || (peak > 0x1p-45F && size < 0x1p60F);
  const float scale = size > 0 && is_tame ? ldexpf(1, 14 - ilogbf(peak)) : 1;

  float lost = 0;
  for_each_placed([&](int64_t column, const Quad<float>& placed) {
    Quad<__half> high;
    Quad<__half> low;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      const float value = placed.values[i] * scale;
      high.values[i] = __float2half_rn(value);
      const float rest = value - __half2float(high.values[i]);
      low.values[i] = __float2half_rn(rest);
      // The least positive float stands for a value that the scaling itself took to zero.
      const float error = value == 0 && placed.values[i] != 0
                              ? 0x1p-126F
                              : fabsf(rest - __half2float(low.values[i]));
      if (error > fabsf(value) * 0x1p-22F) lost += error;
    }
    SplitLine& line = split.lines[row * split.stages + column / kColumnPadding];
    line.high[column / kQuad % kLineQuads] = high;
    line.low[column / kQuad % kLineQuads] = low;
  });
  lost = crew.sum(lost);
  if (crew.member() == 0) split.terms[row] = {is_tame ? 1 / scale : NAN, lost};
}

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
    if (stage >= stages_ || (HighOnly && chunk >= kChunks / 2)) return;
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

template <bool HighOnly>
__global__ void __launch_bounds__(kTileThreads, HighOnly ? 2 : 1)
    multiply_tiles(const __grid_constant__ Pairs pairs, const Ending ending, SplitRows a,
                   SplitRows b, bool checks_loss) {
  extern __shared__ Shared shared_memory[];
  Shared& shared = shared_memory[0];
  const TilePlace tile(pairs);
  if (!tile.is_wanted(pairs)) return;

  const LineCopier<HighOnly> a_copier(a, tile.top, pairs.a.rows.count);
  const LineCopier<HighOnly> b_copier(b, tile.left, pairs.b.rows.count);
  const auto copy = [&](int stage) {
    a_copier.copy(stage, shared.stages[stage % kStages][0]);
    b_copier.copy(stage, shared.stages[stage % kStages][1]);
    __pipeline_commit();
  };
  for (int stage = 0; stage < kStages - 1; ++stage) copy(stage);

  const int side = threadIdx.x / kTileRows;
  const int64_t row = min((side == 0 ? tile.top : tile.left) + threadIdx.x % kTileRows,
                          (side == 0 ? pairs.a : pairs.b).rows.count - 1);
  shared.terms[side][threadIdx.x % kTileRows] = (side == 0 ? a : b).terms[row];
  shared.totals[threadIdx.x] = own_total(pairs, tile);

  Sums sums = {};
  Sums totals = {};
  for (int stage = 0; stage < a.stages; ++stage) {
    __pipeline_wait_prior(kStages - 2);
    __syncthreads();  // this stage has arrived, and every warp has left the last
    copy(stage + kStages - 1);
    multiply_stage<HighOnly>(shared.stages[stage % kStages], sums, totals);
  }

  __syncthreads();
  lay_out(HighOnly ? sums : totals, checks_loss, shared);
  const Totals<float> row_totals{shared.totals, shared.totals + kTileRows};
  __syncthreads();
  if (ending.kind == Ending::Kind::root) {
    end_lines<Ending::Kind::root, float, float>(pairs, ending, shared.sums, row_totals, tile.top,
                                                tile.left, kTileRows, {});
  } else {
    end_lines<Ending::Kind::linear, float, float>(pairs, ending, shared.sums, row_totals, tile.top,
                                                  tile.left, kTileRows, {});
  }
}

}  // namespace

void CudaQueue::split_product(const Pairs& pairs, const Method& method) {
  const auto stages = static_cast<int>(divide_up(pairs.a.rows.width, kColumnPadding));
  const auto crew = static_cast<int>(std::bit_ceil<uint64_t>(
      std::clamp<int64_t>(stages * kLineQuads / kSplitQuads, kLineQuads, kSplitThreads)));
  const int threads = crew > kWarp ? crew : kSplitThreads / 2;
  const auto split = [&](const Side& side, Buffer& buffer) {
    const int64_t lines = side.rows.count * stages;
    buffer =
        allocate(lines * sizeof(SplitLine) + side.rows.count * sizeof(SplitTerms), Use::scratch);
    auto* first = static_cast<SplitLine*>(buffer.get());
    const SplitRows rows{first, reinterpret_cast<SplitTerms*>(first + lines), stages};
    with_stored_type(side.rows.dtype, [&](auto element) {
      launch("split", split_rows<decltype(element)>,
             {blocks_for(side.rows.count, threads / crew), threads}, side, method, rows, crew);
    });
    return rows;
  };
  Buffer buffers[2];
  const SplitRows a = split(pairs.a, buffers[0]);
  const SplitRows b = split(pairs.b, buffers[1]);
  // The other products' errors are judged against the rows' norms, beside which the loss is
  // nothing.
  const bool checks_loss = method.is_plain() && !method.half_products;
  launch("pairwise", method.half_products ? multiply_tiles<true> : multiply_tiles<false>,
         {blocks_for(pairs.tile_rows() * pairs.tile_columns(), 1), kTileThreads, sizeof(Shared)},
         pairs, method.ending, a, b, checks_loss);
}

}  // namespace nearmost::cuda
