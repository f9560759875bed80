// Splits rows for tensor cores. A block takes a tile's rows, and a thread a chunk of each stage.
#include "backends/cuda/split.cuh"

#include <cuda_fp16.h>

#include <algorithm>

namespace nearmost::cuda {
namespace {

/// Of a block. A tile is shared among several, so that few rows still fill the chip.
constexpr int kLines = 32;
constexpr int kThreads = kLines * kStageChunks;

/// A row that several blocks share has its peak found by a launch of its own.
enum class Pass : uint8_t { both, peak, split };

struct SplitJob {
  Side side;
  Method method;
  SplitRows rows;
  Splitting splitting;
};

template <class T>
class Splitter {
 public:
  __device__ explicit Splitter(const SplitJob& job)
      : job_(job),
        tile_(blockIdx.x / (kTileRows / kLines)),
        line_(blockIdx.x % (kTileRows / kLines) * kLines + threadIdx.x / kStageChunks),
        place_(row_in_line(line_)),
        row_(tile_ * kTileRows + place_),
        terms_(job.rows.terms[tile_]) {}

  __device__ uint32_t find_peak() const {
    uint32_t peak = 0;
    for_each_chunk([&](int /*stage*/, const Quad<float>(&values)[2]) {
#pragma unroll
      for (int i = 0; i < kChunkColumns; ++i)
        peak = max(peak, __float_as_uint(values[i / kQuad].values[i % kQuad]) & 0x7FFFFFFFU);
    });
    return Crew(kStageChunks).most(peak);
  }

  __device__ uint32_t& shared_peak() const { return terms_.peak[place_]; }

  __device__ void split(float peak) const {
    const bool is_tame = peak == 0 || (peak > 0x1p-45F && peak < 0x1p60F);
    // Values that are halves already stay exact if they only grow.
    const bool is_scaled =
        peak > 0 && is_tame && (job_.splitting != Splitting::exact || peak < 0x1p14F);
    const float scale = is_scaled ? ldexpf(1, 14 - ilogbf(peak)) : 1;
    uint32_t rounded = 0;
    for_each_chunk([&](int stage, const Quad<float>(&values)[2]) {
      __half high[kChunkColumns];
      __half low[kChunkColumns];
#pragma unroll
      for (int i = 0; i < kChunkColumns; ++i) {
        const float given = values[i / kQuad].values[i % kQuad];
        const float value = given * scale;
        high[i] = __float2half_rn(value);
        const float rest = value - __half2float(high[i]);
        low[i] = __float2half_rn(rest);
        // Tensor cores align a subnormal's products as if it were normal, and so drop small terms.
        rounded += fabsf(rest - __half2float(low[i])) > fabsf(value) * 0x1p-22F ||
                   (fabsf(value) < 0x1p-14F && given != 0);
      }
      SplitStage& to = job_.rows.of(tile_)[stage];
      to.high[chunk()][line_] = packed(high);
      if (job_.splitting == Splitting::both) to.low[chunk()][line_] = packed(low);
    });
    rounded = Crew(kStageChunks).sum(rounded);
    if (chunk() != 0) return;
    if (gridDim.y == 1) terms_.rounded[place_] = rounded;
    if (gridDim.y > 1 && rounded != 0) atomicAdd(&terms_.rounded[place_], rounded);
    if (blockIdx.y != 0) return;
    terms_.unscale[place_] = is_tame ? 1 / scale : NAN;
    terms_.total[place_] = has_row() ? job_.side.terms_of(row_).total : 0;
  }

 private:
  __device__ static int chunk() { return threadIdx.x % kStageChunks; }
  __device__ bool has_row() const { return row_ < job_.side.rows.count; }

  __device__ static uint4 packed(const __half (&halves)[kChunkColumns]) {
    const auto word = [&](int i) {
      return __half_as_ushort(halves[2 * i]) | uint32_t{__half_as_ushort(halves[2 * i + 1])} << 16U;
    };
    return {word(0), word(1), word(2), word(3)};
  }

  /// Calls `visit(stage, values)` for this block's stages. A line with no row holds zeros.
  template <class Visit>
  __device__ __forceinline__ void for_each_chunk(Visit visit) const {
    constexpr int kInFlight = 2;
    const Matrix& rows = job_.side.rows;
    const Method& method = job_.method;
    const double weight = has_row() ? method.weight_of(job_.side, row_) : 0;
    const bool is_placed = has_row() && !method.is_plain();
    const int end = int64_t{job_.rows.stages} * (blockIdx.y + 1) / gridDim.y;
    for (int stage = int64_t{job_.rows.stages} * blockIdx.y / gridDim.y; stage < end;
         stage += kInFlight) {
      const int64_t first = int64_t{stage} * kColumnPadding + chunk() * kChunkColumns;
      const auto column_of = [&](int i) { return first + i / 2 * kColumnPadding + i % 2 * kQuad; };
      Quad<T> quads[2 * kInFlight] = {};
      if (has_row()) load_strided_quads(rows, [&](int) { return row_; }, column_of, quads);
#pragma unroll
      for (int turn = 0; turn < kInFlight; ++turn) {
        if (stage + turn >= end) break;
        Quad<float> values[2];
#pragma unroll
        for (int i = 2 * turn; i < 2 * turn + 2; ++i) {
          values[i % 2] = is_placed ? place<float>(quads[i], weight, method.centre, column_of(i), 1)
                                    : values_of<float>(quads[i]);
        }
        visit(stage + turn, values);
      }
    }
  }

  const SplitJob& job_;
  int64_t tile_;
  int line_;
  int place_;
  int64_t row_;
  SplitTerms& terms_;
};

template <class T>
__global__ void __launch_bounds__(kThreads, 8)
    split_rows(const __grid_constant__ SplitJob job, Pass pass) {
  const Splitter<T> splitter(job);
  const uint32_t peak = pass == Pass::split ? splitter.shared_peak() : splitter.find_peak();
  if (pass != Pass::peak) return splitter.split(__uint_as_float(peak));
  if (threadIdx.x % kStageChunks == 0) atomicMax(&splitter.shared_peak(), peak);
}

}  // namespace

Buffer CudaQueue::split(const Side& side, const Method& method, Splitting splitting,
                        SplitRows& rows) {
  // Shorter shares of a row would not repay their second launch.
  constexpr int kFewestStages = 8;
  constexpr int kBlocksPerMultiprocessor = 16;
  const auto stages = static_cast<int>(divide_up(side.rows.width, kColumnPadding));
  const int64_t tiles = divide_up(side.rows.count, kTileRows);
  Buffer buffer =
      allocate(tiles * (stages * sizeof(SplitStage) + sizeof(SplitTerms)), Use::scratch);
  auto* first = static_cast<SplitStage*>(buffer.get());
  rows = {first, reinterpret_cast<SplitTerms*>(first + tiles * stages), stages};

  const unsigned blocks = blocks_for(tiles * kTileRows, kLines);
  const unsigned shares =
      std::clamp<unsigned>(stages / kFewestStages, 1,
                           std::max(gpu_.multiprocessors * kBlocksPerMultiprocessor / blocks, 1U));
  with_stored_type(side.rows.dtype, [&](auto element) {
    const auto run = [&](Pass pass) {
      launch("split", split_rows<decltype(element)>, {{blocks, shares}, kThreads},
             {side, method, rows, splitting}, pass);
    };
    if (shares == 1) return run(Pass::both);
    fill(rows.terms, 0, tiles * sizeof(SplitTerms));
    run(Pass::peak);
    run(Pass::split);
  });
  return buffer;
}

}  // namespace nearmost::cuda
