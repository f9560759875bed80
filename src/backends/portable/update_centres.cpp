// update_centres: a crew to a centre.
#include "backends/portable/rows.hpp"

namespace nearmost::portable {
namespace {

NEARMOST_KERNEL void copy_centres(const CentreUpdate& update, int crew_size) {
  const Crew crew(known(crew_size));
  if (crew.number() >= update.centres.values.count) return;
  with_stored_type(known(update.rows.dtype),
                   [&](auto element) { update.copy<decltype(element)>(crew.number(), crew); });
}

NEARMOST_KERNEL void move_centres(const CentreUpdate& update, int crew_size) {
  const Crew crew(known(crew_size));
  const int64_t number = crew.number();
  if (number >= update.centres.values.count) return;
  const Census part = known(update.centres.values.dtype) == DType::float64
                          ? update.move<double>(number, crew)
                          : update.move<float>(number, crew);
  if (!crew.leads()) return;
  Census& census = update.census[number / update.centres.count];
  if (part.empty != 0) add_to_wide(census.empty, part.empty);
  if (part.movement != 0) add_to_wide(census.movement, part.movement);
  raise_to(halves_of(census.largest_shift).low, static_cast<uint32_t>(part.largest_shift));
}

}  // namespace

void PortableQueue::update_centres(const CentreUpdate& update) {
  constexpr int64_t kWidestAlone = 32;
  const Matrix& centres = update.centres.values;
  const int crew = centres.width <= kWidestAlone ? 1 : kUsualThreads;
  launch(update.sources != nullptr ? KERNEL(copy_centres) : KERNEL(move_centres),
         threads_for(centres.count, crew), update, crew);
}

}  // namespace nearmost::portable
