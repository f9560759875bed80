// walk: the whole search of a batch in one launch, on codes or on the rows themselves.
#include <algorithm>
#include <bit>

#include "backends/cuda/pair.cuh"
#include "backends/cuda/walk.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kMostThreads = 256;
constexpr int kWarpTeams = kWarp / kTeamLanes;

/// `Depth` runs of each row's chunks are in flight together. More take more registers, which are
/// there to spare only if few walks are.
template <bool IsDot, int Depth>
class CodeMeter {
 public:
  __device__ CodeMeter(const Walk& walk, const Batch& /*batch*/, char* room)
      : codes_(walk.graph.codes),
        query_(reinterpret_cast<int4*>(room)),
        chunks_(codes_.bytes() / sizeof(int4)) {}

  __device__ QueryCode start(const double* values) {
    const QueryCode code =
        QueryCode::encode(codes_, values, Crew(blockDim.x), reinterpret_cast<int8_t*>(query_));
    squares_ = code.squares;
    return code;
  }

  __device__ void measure(uint32_t* rows, int count) const {
    constexpr int kInFlight = 4;
    const int team = threadIdx.x % kWarp / kTeamLanes;
    for (int first = 0; first < count; first += kInFlight * kWarpTeams) {
      const int4* codes[kInFlight];
      int products[kInFlight] = {};
      int squares[kInFlight] = {};
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        const int slot = first + i * kWarpTeams + team;
        codes[i] = slot < count
                       ? reinterpret_cast<const int4*>(codes_.codes) + int64_t{rows[slot]} * chunks_
                       : nullptr;
      }
#pragma unroll 1
      for (int start = team_lane(); start < chunks_; start += Depth * kTeamLanes) {
        int4 loaded[Depth][kInFlight];
#pragma unroll
        for (int run = 0; run < Depth; ++run) {
          const int chunk = start + run * kTeamLanes;
#pragma unroll
          for (int i = 0; i < kInFlight; ++i)
            loaded[run][i] = codes[i] != nullptr && (run == 0 || chunk < chunks_)
                                 ? __ldcg(codes[i] + chunk)
                                 : int4{};
        }
#pragma unroll
        for (int run = 0; run < Depth; ++run) {
          const int4 query = query_[run == 0 ? start : min(start + run * kTeamLanes, chunks_ - 1)];
#pragma unroll
          for (int i = 0; i < kInFlight; ++i) {
            products[i] = add_products(loaded[run][i], query, products[i]);
            if (!IsDot) squares[i] = add_products(loaded[run][i], loaded[run][i], squares[i]);
          }
        }
      }
      __syncwarp();
      int sums[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i)
        sums[i] = IsDot ? -products[i] : squares[i] - 2 * products[i];
      const int slot = first + team_lane() / 2 * kWarpTeams + team;
      const int sum = add_across(sums);
      if (team_lane() % 2 == 0 && slot < count)
        rows[slot] = QueryCode::key(sum + (IsDot ? 0 : squares_));
    }
  }

 private:
  __device__ static int add_products(int4 a, int4 b, int sum) {
    return __dp4a(a.w, b.w, __dp4a(a.z, b.z, __dp4a(a.y, b.y, __dp4a(a.x, b.x, sum))));
  }

  /// Lanes 2i and 2i + 1 of a team get its total of `sums[i]`.
  __device__ static int add_across(const int (&sums)[4]) {
    const auto fold = [](int low, int high, int distance) {
      const bool is_high = (threadIdx.x & distance) != 0;
      return (is_high ? high : low) + __shfl_xor_sync(kAllLanes, is_high ? low : high, distance);
    };
    const int sum = fold(fold(sums[0], sums[2], 4), fold(sums[1], sums[3], 4), 2);
    return sum + __shfl_xor_sync(kAllLanes, sum, 1);
  }

  const NodeCodes& codes_;
  int4* query_;
  int chunks_;
  int squares_ = 0;
};

template <Metric Kind, class T>
__device__ __noinline__ void measure_rows(const Matrix& all, const Batch& batch,
                                          const double* query, uint32_t* rows, int count) {
  const int lane = threadIdx.x % kWarp;
  constexpr int kLine = 128 / sizeof(T);
  for (int column = 0; lane < count && column < min(all.width, int64_t{4} * kLine); column += kLine)
    ptx::prefetch_far(all.row<T>(rows[lane]) + column);
  __syncwarp();
  for (int slot = lane / kTeamLanes; slot < count; slot += kWarpTeams) {
    const T* row = all.row<T>(rows[slot]);
    const Sums sums =
        sum_pair<Kind>([&](int64_t column) { return load_padded(query, column); }, row, all.width);
    const double distance =
        distance_of(batch.formula, sums, batch.float64_result, query, row, all.width);
    __syncwarp(team_mask());
    if (team_lane() == 0) rows[slot] = measured_key(distance);
  }
}

class RowMeter {
 public:
  __device__ RowMeter(const Walk& walk, const Batch& batch, char* /*room*/)
      : rows_(walk.graph.rows), batch_(batch) {}

  __device__ QueryCode start(const double* values) {
    query_ = values;
    return {};
  }

  __device__ void measure(uint32_t* rows, int count) const {
    with_stored_type(rows_.dtype, [&](auto element) {
      with_metric(batch_.formula.metric, [&](auto kind) {
        measure_rows<kind.value, decltype(element)>(rows_, batch_, query_, rows, count);
      });
    });
  }

 private:
  const Matrix& rows_;
  const Batch& batch_;
  const double* query_ = nullptr;
};

template <class Meter, int Blocks>
__global__ void __launch_bounds__(kMostThreads, Blocks)
    walk_graph(const __grid_constant__ Walk walk, const __grid_constant__ Batch batch,
               WalkRoom room) {
  extern __shared__ __align__(128) char shared_memory[];
  Walker<Meter>(walk, batch, room, shared_memory).run(blockIdx.x);
}

}  // namespace

void CudaQueue::walk(const Walk& walk, const Batch& batch) {
  const int threads = std::min(walk.breadth * kWarp, kMostThreads);
  // A larger table forgets less, and leaves room for fewer walks at a time.
  const int seen_bits = std::clamp<int>(std::bit_width(unsigned(walk.beam + threads) * 12), 10, 13);
  const WalkRoom room{walk.on_codes ? static_cast<int>(walk.graph.codes.bytes()) : 0, walk.beam,
                      threads, seen_bits};
  const bool is_dot = batch.formula.metric == Metric::dot;
  const bool has_room = batch.queries.count <= gpu_.multiprocessors &&
                        room.meter_bytes > kTeamLanes * int{sizeof(int4)};
  const auto on_codes =
      has_room ? (is_dot ? walk_graph<CodeMeter<true, 6>, 1> : walk_graph<CodeMeter<false, 6>, 1>)
               : (is_dot ? walk_graph<CodeMeter<true, 1>, 4> : walk_graph<CodeMeter<false, 1>, 4>);
  launch("walk", walk.on_codes ? on_codes : walk_graph<RowMeter, 2>,
         {blocks_for(batch.queries.count, 1), threads, room.bytes()}, walk, batch, room);
}

}  // namespace nearmost::cuda
