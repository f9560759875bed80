// link: one phase of linking a graph, with a thread to a node.
//
// An offer has 64 bits, and an atomic 32. So offers are made twice: their high halves, which rank
// them, find their places first, and then the nodes in their low halves follow.
#include "backends/portable/queue.hpp"

namespace nearmost::portable {
namespace {

NEARMOST_KERNEL void link_nodes(const Linking& linking, bool is_second_pass) {
  known(linking.phase);
  if (thread_number() >= linking.count) return;
  linking.run(linking.first + thread_number(), [&](uint64_t& place, uint64_t offer) -> uint64_t {
    Halves& halves = halves_of(place);
    const auto rank = static_cast<uint32_t>(offer >> 32U);
    const uint32_t held = halves.high;
    if (is_second_pass) {
      if (held == rank) lower_to(halves.low, static_cast<uint32_t>(offer));
      return held < rank ? 0 : ~uint64_t{0};
    }
    return uint64_t{held < rank ? held : lower_to(halves.high, rank)} << 32U | kNoRow;
  });
}

}  // namespace

void PortableQueue::link(const Linking& linking) {
  // A scattered read or an atomic takes about as long as a value in float64.
  const int64_t steps = linking.phase == Linking::Phase::prune
                            ? linking.list_length * linking.list_length
                            : linking.degree * linking.most_back;
  launch(KERNEL(link_nodes), threads_for(linking.count).over(linking.count, steps), linking, false);
  if (linking.phase != Linking::Phase::offer || linking.first + linking.count < linking.node_count)
    return;
  Linking all = linking;
  all.first = 0;
  all.count = linking.node_count;
  launch(KERNEL(link_nodes), threads_for(all.count).over(all.count, steps), all, true);
}

}  // namespace nearmost::portable
