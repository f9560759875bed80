// assign, on the narrow path: each thread holds a few rows, and keeps their two nearest centres.
#include "backends/cuda/contest.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 128;
/// More rows to a thread read the centres less often, and take more registers.
constexpr int kThreadRows = 2;
constexpr int kBlockRows = kThreads * kThreadRows;

template <int Width>
struct NarrowRow {
  float placed[Width] = {};
  float squared_norm = 0;
  float least = kFloatInfinity;
  float second = kFloatInfinity;
  uint32_t label = 0;

  __device__ __forceinline__ void meet(const float (&centre)[Width], uint32_t number) {
    float sum = 0;
#pragma unroll
    for (int column = 0; column < Width; ++column) {
      const float difference = placed[column] - centre[column];
      sum += difference * difference;
    }
    label = sum < least ? number : label;
    second = fminf(second, fmaxf(least, sum));
    least = fminf(least, sum);
  }
};

// Out of line, so that this rare case costs the usual one no registers.
template <class T>
__device__ __noinline__ void measure_all(const Assignment& assignment, int64_t problem,
                                         int64_t row) {
  const Points& centres = assignment.centres;
  const T* values = assignment.rows.values.row<T>(assignment.rows.number(problem, row));
  Contest contest(assignment.rows.frames[problem], assignment.is_float64());
  for (int64_t centre = 0; centre < centres.live_in(problem); ++centre) {
    contest.offer(centre,
                  assignment.formula.metric == Metric::cosine
                      ? centre_distance<Metric::cosine>(assignment, problem, values, centre)
                      : centre_distance<Metric::euclidean>(assignment, problem, values, centre));
  }
  if (team_lane() != 0) return;
  assignment.conclude(problem, row, contest, kFloatInfinity, AddTo());
  add_to(assignment.census[problem].measured, contest.measured());
}

/// The team measures each of its lanes' open rows in turn.
__device__ void measure_open(const Assignment& assignment, int64_t problem, uint32_t row,
                             bool is_open) {
  for (unsigned lanes = __ballot_sync(team_mask(), is_open) & team_mask(); lanes != 0;
       lanes &= lanes - 1) {
    const uint32_t taken = __shfl_sync(team_mask(), row, __ffs(lanes) - 1);
    with_stored_type(assignment.rows.values.dtype, [&](auto element) {
      measure_all<decltype(element)>(assignment, problem, taken);
    });
  }
}

template <int Width>
__global__ void __launch_bounds__(kThreads, 6)
    assign_rows(const __grid_constant__ Assignment assignment, StintBlocks blocks) {
  __shared__ __align__(16) float tile[kTileRows][Width];
  const int64_t problem = blocks.problem();
  const int64_t first = blocks.first() + threadIdx.x;
  const int64_t end = assignment.end_of(blocks.stint, problem);
  if (blocks.first() >= end) return;
  const Points& points = assignment.rows;

  NarrowRow<Width> rows[kThreadRows];
  uint32_t numbers[kThreadRows];
  with_stored_type(points.values.dtype, [&](auto element) {
    const Frame frame = points.frames[problem];
#pragma unroll
    for (int i = 0; i < kThreadRows; ++i) {
      numbers[i] = assignment.row_at(problem, min(first + i * kThreads, end - 1));
      rows[i].squared_norm = place_narrow<Width>(
          frame, points.values.row<decltype(element)>(points.number(problem, numbers[i])),
          rows[i].placed, 1);
    }
  });

  const auto live = static_cast<uint32_t>(assignment.centres.live_in(problem));
  for (uint32_t start = 0; start < live; start += kTileRows) {
    const auto* centres = reinterpret_cast<const float4*>(
        assignment.centres.placed + assignment.centres.place(problem, start) * Width);
    __syncthreads();
    for (int i = threadIdx.x; i < kTileRows * Width / 4; i += kThreads)
      reinterpret_cast<float4*>(tile)[i] = centres[i];
    __syncthreads();
    constexpr int kUnrolled = 4;
    for (uint32_t group = 0; group < min(live - start, uint32_t{kTileRows}); group += kUnrolled) {
#pragma unroll
      for (int i = 0; i < kUnrolled; ++i) {
#pragma unroll
        for (NarrowRow<Width>& row : rows) row.meet(tile[group + i], start + group + i);
      }
    }
  }

  bool is_open[kThreadRows];
#pragma unroll
  for (int i = 0; i < kThreadRows; ++i) {
    const Gaps gaps = narrow_gaps(rows[i].least, rows[i].second, rows[i].squared_norm,
                                  blur_of(points.frames[problem]));
    const bool is_there = first + i * kThreads < end;
    is_open[i] = is_there && !gaps.is_decided();
    if (is_there && !is_open[i])
      assignment.record(points.number(problem, numbers[i]), {rows[i].label, gaps});
  }
#pragma unroll
  for (int i = 0; i < kThreadRows; ++i) measure_open(assignment, problem, numbers[i], is_open[i]);
}

}  // namespace

void CudaQueue::assign_narrow(const Assignment& assignment, const Stint& stint) {
  const StintBlocks blocks{stint, kBlockRows};
  with_narrow_width(assignment.rows.values.width, [&](auto width) {
    launch("assign", assign_rows<width.value>, {blocks.count(), kThreads}, assignment, blocks);
  });
}

}  // namespace nearmost::cuda
