// pick: a round of greedy k-means++, with a block to each problem.
#include <algorithm>

#include "backends/cuda/crew.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kDrawThreads = 128;
constexpr int kThreads = 1024;
constexpr int kWarps = kThreads / kWarp;

/// The pools of a run of problems, with float32 copies of their rows.
struct Pools {
  int64_t first_problem;
  PoolRow* rows;
  float* placed;  ///< [problem][column][place], or with a table [place][column]
  /// For one problem alone, whose block cannot use the whole chip: the squared gaps of all pairs.
  float* table;
};

__global__ void __launch_bounds__(kDrawThreads) draw_pools(const Picking picking, Pools pools) {
  const int64_t problem = pools.first_problem + blockIdx.x;
  const int place = blockIdx.y * kDrawThreads + threadIdx.x;
  if (place < picking.pool && picking.counts[problem] > 0)
    pools.rows[blockIdx.x * picking.pool + place] = picking.draw(problem, place);
}

template <class T>
__global__ void __launch_bounds__(kDrawThreads) place_pools(const Picking picking, Pools pools) {
  const int64_t problem = pools.first_problem + blockIdx.x;
  if (picking.counts[problem] == 0) return;
  const Frame frame = picking.costs.rows.frames[problem];
  const int64_t size = picking.pool * frame.width;
  for (int64_t i = blockIdx.y * kDrawThreads + threadIdx.x; i < size;
       i += gridDim.y * kDrawThreads) {
    const int64_t place = pools.table != nullptr ? i / frame.width : i % picking.pool;
    const int64_t column = pools.table != nullptr ? i % frame.width : i / picking.pool;
    const int64_t number = pools.rows[blockIdx.x * picking.pool + place].number;
    const double value = value_of(picking.costs.rows.values.row<T>(number)[column]);
    pools.placed[blockIdx.x * size + i] = static_cast<float>(
        (value * picking.costs.weights.unit_of(number) - frame.centre[column]) * frame.unit);
  }
}

struct Shared {
  alignas(16) float shares[kLargestPool];
  alignas(16) float inverse_costs[kLargestPool];
  float lucks[kLargestPool];
  float gains[kWarps];
  int trials[kMostTrials];
  int trial_count;
};

/// Takes the pool four places at a time.
class Picker {
 public:
  __device__ Picker(const Picking& picking, const Pools& pools, Shared& shared)
      : shared_(shared),
        table_(reinterpret_cast<const float4*>(pools.table)),
        width_(picking.costs.rows.values.width),
        placed_(pools.placed + blockIdx.x * picking.pool * width_),
        quads_(picking.pool / 4),
        wanted_trials_(picking.trials) {}

  /// For the first warp.
  __device__ void accept_trials() {
    const int lane = threadIdx.x;
    int count = 0;
    while (count < wanted_trials_ && next_ < 4 * quads_) {
      const int place = next_ + lane;
      const bool is_accepted = place < 4 * quads_ && shared_.shares[place] > shared_.lucks[place];
      const unsigned accepted = __ballot_sync(kAllLanes, is_accepted);
      const int rank = count + __popc(accepted & ((1U << lane) - 1));
      if (is_accepted && rank < wanted_trials_) shared_.trials[rank] = place;
      const unsigned last = __ballot_sync(kAllLanes, is_accepted && rank == wanted_trials_ - 1);
      next_ += last != 0 ? __ffs(last) : kWarp;
      count = min(count + __popc(accepted), wanted_trials_);
    }
    if (lane == 0) shared_.trial_count = count;
  }

  /// Each trial has as many warps. Its own place in the pool says nothing of the data, and does not
  /// count.
  __device__ void weigh_trials(int count) const {
    const int warps = kWarps / count;
    const int warp = threadIdx.x / kWarp;
    if (warp >= warps * count) return;
    const int trial = shared_.trials[warp / warps];
    const int first = threadIdx.x - warp / warps * warps * kWarp;
    float gain = first == 0 ? -shared_.shares[trial] : 0;
#pragma unroll 4
    for (int quad = first; quad < quads_; quad += warps * kWarp) {
      const float4 before = shares(quad);
      const float4 after = offer(trial, quad);
      gain +=
          (before.x - after.x) + (before.y - after.y) + (before.z - after.z) + (before.w - after.w);
    }
    gain = Crew(kWarp).sum(gain);
    if (threadIdx.x % kWarp == 0) shared_.gains[warp] = gain;
  }

  __device__ int best_trial(int count) const {
    const int lane = threadIdx.x % kWarp;
    const int warps = kWarps / count;
    float gain = lane < count ? 0 : -kFloatInfinity;
    for (int i = 0; i < warps && lane < count; ++i) gain += shared_.gains[lane * warps + i];
    return shared_.trials[__ffs(__ballot_sync(kAllLanes, gain == Crew(kWarp).most(gain))) - 1];
  }

  __device__ void take(int trial) const {
    for (int quad = threadIdx.x; quad < quads_; quad += kThreads) shares(quad) = offer(trial, quad);
  }

 private:
  __device__ float4& shares(int quad) const {
    return reinterpret_cast<float4*>(shared_.shares)[quad];
  }

  __device__ float4 squared_gaps(int trial, int quad) const {
    if (table_ != nullptr) return __ldg(table_ + trial * quads_ + quad);
    float4 sums{};
    const float* column = placed_;
#pragma unroll 4
    for (int64_t i = 0; i < width_; ++i, column += 4 * quads_) {
      const float own = __ldg(column + trial);
      const float4 rows = __ldg(reinterpret_cast<const float4*>(column) + quad);
      sums = {fmaf(rows.x - own, rows.x - own, sums.x), fmaf(rows.y - own, rows.y - own, sums.y),
              fmaf(rows.z - own, rows.z - own, sums.z), fmaf(rows.w - own, rows.w - own, sums.w)};
    }
    return sums;
  }

  /// The shares that a trial would leave. NaN, from rows too far out for float32, changes none.
  __device__ float4 offer(int trial, int quad) const {
    const float4 gaps = squared_gaps(trial, quad);
    const float4 now = shares(quad);
    const float4 inverse = reinterpret_cast<const float4*>(shared_.inverse_costs)[quad];
    return {fminf(now.x, gaps.x * inverse.x), fminf(now.y, gaps.y * inverse.y),
            fminf(now.z, gaps.z * inverse.z), fminf(now.w, gaps.w * inverse.w)};
  }

  Shared& shared_;
  const float4* table_;
  int64_t width_;
  const float* placed_;
  int quads_;
  int wanted_trials_;
  int next_ = 0;
};

__global__ void __launch_bounds__(kThreads) pick_centres(const Picking picking, Pools pools) {
  extern __shared__ Shared shared_memory[];
  Shared& shared = shared_memory[0];
  const int64_t problem = pools.first_problem + blockIdx.x;
  const int wanted = picking.counts[problem];
  if (wanted == 0) return;
  const PoolRow* rows = pools.rows + blockIdx.x * picking.pool;
  for (int place = threadIdx.x; place < picking.pool; place += kThreads) {
    shared.shares[place] = 1;
    shared.inverse_costs[place] = rows[place].inverse_cost;
    shared.lucks[place] = rows[place].luck;
  }

  Picker picker(picking, pools, shared);
  int picked = 0;
  for (; picked < wanted; ++picked) {
    __syncthreads();
    if (threadIdx.x < kWarp) picker.accept_trials();
    __syncthreads();
    const int count = shared.trial_count;
    if (count < picking.trials && picked > 0) break;
    picker.weigh_trials(count);
    __syncthreads();
    const int best = picker.best_trial(count);
    picker.take(best);
    if (threadIdx.x == kThreads - 1) picking.picked[problem * picking.most + picked] = best;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < picked; i += kThreads) {
    int64_t& place = picking.picked[problem * picking.most + i];
    place = rows[place].number;
  }
  if (threadIdx.x == 0) picking.counts[problem] = picked;
}

}  // namespace

void CudaQueue::pick(const Picking& picking) {
  constexpr int64_t kPoolsBytes = int64_t{192} << 20;
  const Points& rows = picking.costs.rows;
  const int64_t size = picking.pool * rows.values.width;
  const int64_t together = std::clamp<int64_t>(
      kPoolsBytes / (size * sizeof(float) + picking.pool * sizeof(PoolRow)), 1, rows.problems);
  const bool has_table = rows.problems == 1 && picking.most * picking.trials * 64 > picking.pool;
  const Buffer drawn = allocate(together * picking.pool * sizeof(PoolRow), Use::scratch);
  const Buffer placed = allocate(together * size * sizeof(float), Use::scratch);
  const Buffer table =
      has_table ? allocate(picking.pool * picking.pool * sizeof(float), Use::scratch) : nullptr;

  for (int64_t first = 0; first < rows.problems; first += together) {
    const Pools pools{first, static_cast<PoolRow*>(drawn.get()), static_cast<float*>(placed.get()),
                      static_cast<float*>(table.get())};
    const unsigned problems = blocks_for(std::min(together, rows.problems - first), 1);
    launch("pick", draw_pools, {{problems, blocks_for(picking.pool, kDrawThreads)}, kDrawThreads},
           picking, pools);
    with_stored_type(rows.values.dtype, [&](auto element) {
      const unsigned shares = blocks_for(std::min(size, int64_t{1} << 20), 4 * kDrawThreads);
      launch("pick", place_pools<decltype(element)>, {{problems, shares}, kDrawThreads}, picking,
             pools);
    });
    if (has_table) {
      const Side side{
          {pools.placed, DType::float32, picking.pool, rows.values.width, rows.values.width}};
      pairwise({side, side, pools.table, picking.pool}, {.step = Step::squares}, Scope::all);
    }
    launch("pick", pick_centres, {problems, kThreads, sizeof(Shared)}, picking, pools);
  }
}

}  // namespace nearmost::cuda
