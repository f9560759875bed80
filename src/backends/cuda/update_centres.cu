// update_centres: a crew to a centre.
#include <algorithm>
#include <bit>

#include "backends/cuda/crew.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 128;

struct RaiseTo {
  __device__ void operator()(uint64_t& most, uint64_t value) const { raise_to(most, value); }
};

template <class T>
__global__ void __launch_bounds__(kThreads)
    write_centres(const __grid_constant__ CentreUpdate update, int crew_size) {
  const int64_t number = (int64_t{blockIdx.x} * kThreads + threadIdx.x) / crew_size;
  if (number >= update.centres.values.count) return;
  if (update.sources != nullptr) return update.copy<T>(number, Crew(crew_size));
  if constexpr (std::is_floating_point_v<T>)
    update.move<T>(number, Crew(crew_size), AddTo(), RaiseTo());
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
