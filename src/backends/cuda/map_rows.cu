// map_rows: normalize, softmax and dot. A crew holds its piece of a row in registers.
#include <algorithm>
#include <bit>

#include "backends/cuda/crew.cuh"
#include "backends/cuda/rows.cuh"

namespace nearmost::cuda {
namespace {

using Kind = RowMap::Kind;
using Phase = RowMap::Phase;

constexpr int kQuads = 4;
constexpr int kValues = kQuads * kQuad;
constexpr int kMostThreads = kRowPiece / kValues;
constexpr int kThreadsForSmallCrews = 256;

/// One thread's values of a piece.
template <class T>
class Share {
  using Real = RealFor<T>;

 public:
  __device__ Share(const T* piece, int count, Crew crew)
      : count_(count), first_(crew.member() * kQuad), stride_(crew.size() * kQuad) {
    Quad<T> quads[kQuads];
    load_quads(piece, first_, stride_, count, has_whole_quads(piece, count), quads);
#pragma unroll
    for (int i = 0; i < kValues; ++i) values[i] = value_of(quads[i / kQuad].values[i % kQuad]);
  }

  __device__ bool crew_has(int quad) const { return quad * stride_ < count_; }

  /// Places past the end hold 0 until this is called.
  __device__ void pad_with(Real padding) {
#pragma unroll
    for (int i = 0; i < kValues; ++i) {
      if (first_ + i / kQuad * stride_ + i % kQuad >= count_) values[i] = padding;
    }
  }

  __device__ Partial product_with(const Share& other, bool is_squares, Crew crew) const {
    return sum_in_range<T>(is_squares, [&](double factor) {
      double sum = 0;
#pragma unroll
      for (int i = 0; i < kValues; ++i) sum += (values[i] * factor) * (other.values[i] * factor);
      return crew.sum(sum);
    });
  }

  __device__ void write(Real* piece, Scaling<Real> scaling) const {
#pragma unroll
    for (int quad = 0; quad < kQuads; ++quad) {
      if (!crew_has(quad)) break;
      Quad<Real> results;
#pragma unroll
      for (int i = 0; i < kQuad; ++i)
        results.values[i] = values[quad * kQuad + i] * scaling.before * scaling.after;
      store_quad(piece, first_ + quad * stride_, count_, results);
    }
  }

  Real values[kValues];

 private:
  int count_;
  int first_;
  int stride_;
};

/// Turns the values into exp(value - shift). Without a `total`, finds the piece's own.
template <class T>
__device__ Partial exponentiate(Share<T>& share, const Partial* total, Crew crew) {
  using Real = RealFor<T>;
  share.pad_with(-kFloatInfinity);
  // Finite unless a value is +inf, so that a piece of -inf sums to 0 and not to NaN.
  Real shift = sizeof(Real) == 4 ? -0x1.FFFFFEp127 : -kLargestDouble;
#pragma unroll
  for (const Real value : share.values) shift = max(shift, value);
  shift = total != nullptr ? total->shift : crew.most(shift);
  Real sum = 0;
#pragma unroll
  for (int i = 0; i < kValues; ++i) {
    if (i % kQuad == 0 && !share.crew_has(i / kQuad)) break;
    share.values[i] = exp(share.values[i] - shift);
    sum += share.values[i];
  }
  return total != nullptr ? *total : Partial{crew.sum(sum), shift};
}

template <Kind Form, class T>
__global__ void __launch_bounds__(kMostThreads) map_pieces(const RowMap map, int crew_size) {
  using Real = RealFor<T>;
  const Crew crew(crew_size);
  const int64_t item = int64_t{blockIdx.x} * (blockDim.x / crew_size) + threadIdx.x / crew_size;
  const int64_t row = map.pieces == 1 ? item : blockIdx.x / static_cast<unsigned>(map.pieces);
  if (row >= map.a.count) return;
  const int64_t first = (item - row * map.pieces) * map.piece;
  const auto count = static_cast<int>(min(map.piece, map.a.width - first));
  const Partial* total = map.phase == Phase::write ? &map.partials[row * map.pieces] : nullptr;

  Share<T> share(map.a.row<T>(row) + first, count, crew);
  Partial sum;
  if constexpr (Form == Kind::softmax) sum = exponentiate(share, total, crew);
  if constexpr (Form == Kind::normalize)
    sum = total != nullptr ? *total : share.product_with(share, true, crew);
  if constexpr (Form == Kind::dot)
    sum = share.product_with({map.b.row<T>(row) + first, count, crew}, false, crew);

  auto* out = static_cast<Real*>(map.out);
  if (map.phase == Phase::reduce) {
    if (crew.member() == 0) map.partials[item] = sum;
  } else if constexpr (Form == Kind::dot) {
    if (crew.member() == 0) out[row] = dot_of(sum);
  } else {
    share.write(out + row * map.a.width + first,
                Form == Kind::softmax ? Scaling<Real>{1, 1 / static_cast<Real>(sum.sum)}
                                      : to_unit_length<Real>(sum));
  }
}

template <class Real>
__global__ void __launch_bounds__(kMostThreads) combine_rows(const RowMap map) {
  const Crew crew(blockDim.x);
  Partial* parts = map.partials + blockIdx.x * map.pieces;
  double shift = -kInfinity;
  for (int64_t i = threadIdx.x; i < map.pieces; i += blockDim.x) shift = max(shift, parts[i].shift);
  shift = crew.most(shift);
  double sum = 0;
  for (int64_t i = threadIdx.x; i < map.pieces; i += blockDim.x)
    sum += sum_at(map.kind, parts[i], shift);
  const Partial total{crew.sum(sum), shift};
  if (threadIdx.x != 0) return;
  parts[0] = total;
  if (map.kind == Kind::dot) static_cast<Real*>(map.out)[blockIdx.x] = dot_of(total);
}

int power_of_two_for(int64_t wanted, int least) {
  return static_cast<int>(
      std::bit_ceil<uint64_t>(std::clamp<int64_t>(wanted, least, kMostThreads)));
}

}  // namespace

void CudaQueue::map_rows(const RowMap& map) {
  if (map.phase == Phase::combine) {
    const auto kernel = map.a.dtype == DType::float64 ? combine_rows<double> : combine_rows<float>;
    return launch("map_rows", kernel,
                  {blocks_for(map.a.count, 1), power_of_two_for(map.pieces, kWarp)}, map);
  }
  // Crews of fewer than eight lanes would each read only part of a cache line at a time.
  const int64_t quads = divide_up(std::min(map.piece, map.a.width), kQuad);
  const int crew =
      power_of_two_for(std::max(divide_up(quads, kQuads), std::min<int64_t>(quads, 8)), 1);
  const int threads = crew > kWarp ? crew : kThreadsForSmallCrews;
  with_stored_type(map.a.dtype, [&](auto element) {
    with_one_of_three(map.kind, [&](auto kind) {
      launch("map_rows", map_pieces<kind.value, decltype(element)>,
             {blocks_for(map.a.count * map.pieces, threads / crew), threads}, map, crew);
    });
  });
}

}  // namespace nearmost::cuda
