// map_elements: relu, add and scale.
#include "backends/cuda/rows.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kQuadsInFlight = 2;
constexpr int kStride = kThreads * kQuad;

template <ElementMap::Kind Kind, class T>
__global__ void __launch_bounds__(kThreads) map_quads(ElementMap map) {
  using Real = RealFor<T>;
  const int64_t start = int64_t{blockIdx.x} * kQuadsInFlight * kStride;
  const int64_t count = min(map.count - start, int64_t{kQuadsInFlight * kStride});
  const int first = threadIdx.x * kQuad;
  const auto load = [&](const void* array, Quad<T>(&quads)[kQuadsInFlight]) {
    const T* values = static_cast<const T*>(array) + start;
    load_quads(values, first, kStride, count, has_whole_quads(values, count), quads);
  };
  Quad<T> a[kQuadsInFlight];
  Quad<T> b[kQuadsInFlight] = {};
  load(map.a, a);
  if constexpr (Kind == ElementMap::Kind::add) load(map.b, b);
#pragma unroll
  for (int i = 0; i < kQuadsInFlight; ++i) {
    Quad<Real> results;
#pragma unroll
    for (int c = 0; c < kQuad; ++c)
      results.values[c] = map.apply<Kind, Real>(value_of(a[i].values[c]), value_of(b[i].values[c]));
    store_quad(static_cast<Real*>(map.out) + start, first + i * kStride, count, results);
  }
}

}  // namespace

void CudaQueue::map_elements(const ElementMap& map) {
  with_stored_type(map.dtype, [&](auto element) {
    with_one_of_three(map.kind, [&](auto kind) {
      launch("map_elements", map_quads<kind.value, decltype(element)>,
             {blocks_for(map.count, kQuadsInFlight * kStride), kThreads}, map);
    });
  });
}

}  // namespace nearmost::cuda
