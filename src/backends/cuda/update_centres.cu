// update_centres: a crew to a centre.
#include <algorithm>
#include <bit>

#include "backends/cuda/crew.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 128;

/// Most centres need not write, and so do not wait for each other.
__device__ void add_part(Census& census, const Census& part) {
  if (part.empty != 0) add_to(census.empty, part.empty);
  if (part.movement != 0 && __ldcg(&census.movement) <= kWholeMovement)
    add_to(census.movement, part.movement);
  if (part.largest_shift > __ldcg(&census.largest_shift))
    raise_to(census.largest_shift, part.largest_shift);
}

template <class T>
__global__ void __launch_bounds__(kThreads, 8)
    write_centres(const __grid_constant__ CentreUpdate update, int crew_size) {
  const int64_t number = (int64_t{blockIdx.x} * kThreads + threadIdx.x) / crew_size;
  if (number >= update.centres.values.count) return;
  if (update.sources != nullptr) return update.copy<T>(number, Crew(crew_size));
  if constexpr (std::is_floating_point_v<T>) {
    const Crew crew(crew_size);
    const Census part = update.move<T>(number, crew);
    if (crew.member() == 0) add_part(update.census[number / update.centres.count], part);
  }
}

}  // namespace

void CudaQueue::update_centres(const CentreUpdate& update) {
  const Matrix& centres = update.centres.values;
  const int crew_size =
      centres.width >= kThreads
          ? kThreads
          : static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(centres.width, kWarp)));
  with_stored_type(
      update.sources != nullptr ? update.rows.dtype : centres.dtype, [&](auto element) {
        launch("update_centres", write_centres<decltype(element)>,
               {blocks_for(centres.count * crew_size, kThreads), kThreads}, update, crew_size);
      });
}

}  // namespace nearmost::cuda
