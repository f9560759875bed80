// relink: a warp to a node, and a team to a pair.
#include "backends/cuda/pair.cuh"

namespace nearmost::cuda {
namespace {

struct Teams {
  __device__ static int size() { return kWarp / kTeamLanes; }
  __device__ static int member() { return team_in_block(); }
  __device__ static bool leads() { return threadIdx.x == 0; }
  __device__ static void sync() { __syncwarp(); }

  /// One lane writes for its team, once all have read.
  __device__ static bool speaks() {
    __syncwarp(team_mask());
    return team_lane() == 0;
  }
};

template <Metric Kind, class T>
__device__ __noinline__ uint32_t key_of_rows(const Relinking& relinking, int64_t first,
                                             int64_t second) {
  const int64_t width = relinking.rows.width;
  const T* a = relinking.rows.row<T>(first);
  const T* b = relinking.rows.row<T>(second);
  const Sums sums =
      sum_pair<Kind>([&](int64_t column) { return load_quad(a, column, width, false); }, b, width);
  return measured_key(distance_of(relinking.formula, sums, sizeof(T) == 8, a, b, width));
}

class LinkMeter {
 public:
  __device__ explicit LinkMeter(const Relinking& relinking)
      : relinking_(relinking),
        codes_(reinterpret_cast<const int4*>(relinking.codes.codes)),
        chunks_(relinking.codes.bytes() / sizeof(int4)) {}

  __device__ void prefetch(int64_t row, bool on_codes) const {
    for (int chunk = team_lane() * kTeamLanes; on_codes && chunk < chunks_;
         chunk += kTeamLanes * kTeamLanes)
      ptx::prefetch(codes_ + row * chunks_ + chunk);
  }

  __device__ uint32_t key(int64_t first, int64_t second, bool on_codes) const {
    if (on_codes) return QueryCode::key(team_sum(squares(first, second)));
    return with_stored_type(relinking_.rows.dtype, [&](auto element) {
      return with_metric(relinking_.formula.metric, [&](auto kind) {
        return key_of_rows<kind.value, decltype(element)>(relinking_, first, second);
      });
    });
  }

  __device__ int count_below(const uint32_t* rows, int last, uint32_t bar, bool on_codes) const {
    int count = 0;
    for (int i = 0; i < last; ++i) count += key(rows[last], rows[i], on_codes) < bar ? 1 : 0;
    return count;
  }

 private:
  __device__ int squares(int64_t first, int64_t second) const {
    unsigned sum = 0;
    const auto add = [&](int a, int b) {
      const unsigned differences = __vabsdiffs4(a, b);
      sum = __dp4a(differences, differences, sum);
    };
#pragma unroll 2
    for (int chunk = team_lane(); chunk < chunks_; chunk += kTeamLanes) {
      const int4 a = __ldg(codes_ + first * chunks_ + chunk);
      const int4 b = __ldg(codes_ + second * chunks_ + chunk);
      add(a.x, b.x);
      add(a.y, b.y);
      add(a.z, b.z);
      add(a.w, b.w);
    }
    return static_cast<int>(sum);
  }

  const Relinking& relinking_;
  const int4* codes_;
  int chunks_;
};

__global__ void __launch_bounds__(kWarp, 16)
    relink_nodes(const __grid_constant__ Relinking relinking) {
  __shared__ RelinkRoom room;
  LinkMeter meter(relinking);
  relinking.run(blockIdx.x, room, Teams(), meter);
}

}  // namespace

void CudaQueue::relink(const Relinking& relinking) {
  launch("relink", relink_nodes, {blocks_for(relinking.count, 1), kWarp}, relinking);
}

}  // namespace nearmost::cuda
