// map_elements: relu, add and scale.
#include "backends/portable/rows.hpp"
#include "backends/portable/totals.hpp"

namespace nearmost::portable {
namespace {

constexpr int kQuadsInFlight = 2;

NEARMOST_KERNEL void map_quads(const ElementMap& map, bool whole_quads) {
  known(whole_quads);
  const auto column_of = [](int i) {
    return ((group_number() * kQuadsInFlight + i) * kGroupThreads + thread_in_group()) * kQuad;
  };
  with_stored_type(known(map.dtype), [&](auto element) {
    with_one_of_three(known(map.kind), [&](auto kind) {
      using T = decltype(element);
      using Real = RealFor<T>;
      Quad<T> a[kQuadsInFlight] = {};
      Quad<T> b[kQuadsInFlight] = {};
#pragma unroll
      for (int i = 0; i < kQuadsInFlight; ++i) {
        a[i] = load_quad(static_cast<const T*>(map.a), column_of(i), map.count, whole_quads);
        if (kind.value == ElementMap::Kind::add)
          b[i] = load_quad(static_cast<const T*>(map.b), column_of(i), map.count, whole_quads);
      }
#pragma unroll
      for (int i = 0; i < kQuadsInFlight; ++i) {
        Quad<Real> results;
#pragma unroll
        for (int c = 0; c < kQuad; ++c) {
          const auto apply = [&](auto type) {
            return map.apply<kind.value, decltype(type)>(value_of(a[i].values[c]),
                                                         value_of(b[i].values[c]));
          };
          results.values[c] =
              kind.value == ElementMap::Kind::add ? with_tiny_kept<Real>(apply) : apply(Real{});
        }
        store_quad(static_cast<Real*>(map.out), column_of(i), map.count, whole_quads, results);
      }
    });
  });
}

}  // namespace

void PortableQueue::map_elements(const ElementMap& map) {
  const auto is_aligned = [&](const void* values, DType dtype) {
    return rows_have_whole_quads({values, dtype, 1, map.count});
  };
  const bool whole_quads = is_aligned(map.a, map.dtype) && is_aligned(map.b, map.dtype) &&
                           is_aligned(map.out, DType::float32);
  launch(KERNEL(map_quads),
         threads_for(divide_up(map.count, kQuadsInFlight * kQuad)).over(map.count / kQuad, 1), map,
         whole_quads);
}

}  // namespace nearmost::portable
