// measure_pairs: entries of a distance matrix, pair by pair.
#include "backends/cuda/pair.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kTeams = kThreads / kTeamLanes;
constexpr int kTileEntries = kTileRows * kTileRows;

template <class T>
__device__ __noinline__ void measure_entry(const Pairs& pairs, Formula formula, double sign,
                                           int64_t i, int64_t j) {
  const int64_t width = pairs.a.rows.width;
  const T* a = pairs.a.rows.row<T>(i);
  const T* b = pairs.b.rows.row<T>(j);
  const bool whole_quads = has_whole_quads(a, width);
  const auto a_quad = [&](int64_t column) { return load_quad(a, column, width, whole_quads); };
  const Sums sums = with_metric(formula.metric,
                                [&](auto kind) { return sum_pair<kind.value>(a_quad, b, width); });
  const double distance = distance_of(formula, sums, pairs.float64_entries, a, b, width);
  if (team_lane() == 0) pairs.write(i, j, entry_of(formula.metric, sums, distance, sign));
}

/// The shorter side varies fastest, so that the longer is read from memory once.
template <class T>
__global__ void __launch_bounds__(kThreads, 3)
    measure_all(const __grid_constant__ Pairs pairs, Formula formula, double sign) {
  const int64_t pair = int64_t{blockIdx.x} * kTeams + team_in_block();
  const int64_t rows = pairs.a.rows.count;
  const int64_t columns = pairs.b.rows.count;
  if (pair >= rows * columns) return;
  const int64_t i = rows < columns ? pair % rows : pair / columns;
  const int64_t j = rows < columns ? pair / rows : pair % columns;
  if (pairs.is_wanted(i / kTileRows, j / kTileRows)) measure_entry<T>(pairs, formula, sign, i, j);
}

/// For float32 entries, whose terms float64 sums well enough in any order.
template <class T>
__device__ void measure_product(const Pairs& pairs, double sign, int64_t i, int64_t j, Crew crew) {
  const Matrix& a = pairs.a.rows;
  const Matrix& b = pairs.b.rows;
  double sum = 0;
#pragma unroll 8
  for (int64_t column = crew.member(); column < a.width; column += crew.size())
    sum += static_cast<double>(value_of(a.at<T>(i, column))) * value_of(b.at<T>(j, column));
  sum = crew.sum(sum);
  if (crew.member() == 0) pairs.write(i, j, -sign * sum + 0.0);
}

/// A block lists one tile's doubts, and its teams share them out.
template <class T>
__global__ void __launch_bounds__(kThreads, 3)
    measure_doubts(const __grid_constant__ Pairs pairs, Formula formula, double sign) {
  __shared__ uint16_t places[kTileEntries];
  __shared__ uint32_t count;
  if (!pairs.has_few_doubts(blockIdx.x)) return;
  const int64_t top = blockIdx.x / pairs.tile_columns() * kTileRows;
  const int64_t left = blockIdx.x % pairs.tile_columns() * kTileRows;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();

  uint64_t own = 0;
#pragma unroll 8
  for (int turn = 0; turn < kTileEntries / kThreads; ++turn) {
    const int place = turn * kThreads + threadIdx.x;
    const int64_t i = top + place / kTileRows;
    const int64_t j = left + place % kTileRows;
    if (i < pairs.a.rows.count && j < pairs.b.rows.count && isnan(pairs.read(i, j)))
      own |= uint64_t{1} << turn;
  }
  for (; own != 0; own &= own - 1)
    places[atomicAdd(&count, 1U)] = (__ffsll(own) - 1) * kThreads + threadIdx.x;
  __syncthreads();

  constexpr int64_t kWidestForTeam = 1024;
  const bool is_product = formula.metric == Metric::dot && !pairs.float64_entries;
  const Crew crew(is_product && pairs.a.rows.width > kWidestForTeam ? kThreads : kTeamLanes);
  for (uint32_t doubt = threadIdx.x / crew.size(); doubt < count; doubt += kThreads / crew.size()) {
    const int64_t i = top + places[doubt] / kTileRows;
    const int64_t j = left + places[doubt] % kTileRows;
    is_product ? measure_product<T>(pairs, sign, i, j, crew)
               : measure_entry<T>(pairs, formula, sign, i, j);
  }
}

}  // namespace

void CudaQueue::measure_pairs(const Pairs& pairs, Formula formula, double sign, Scope scope) {
  const unsigned blocks = scope == Scope::all
                              ? blocks_for(pairs.a.rows.count * pairs.b.rows.count, kTeams)
                              : blocks_for(pairs.tile_rows() * pairs.tile_columns(), 1);
  with_stored_type(pairs.a.rows.dtype, [&](auto element) {
    using T = decltype(element);
    launch("measure_pairs", scope == Scope::all ? measure_all<T> : measure_doubts<T>,
           {blocks, kThreads}, pairs, formula, sign);
  });
}

}  // namespace nearmost::cuda
