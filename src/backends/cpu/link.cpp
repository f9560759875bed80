// link: one phase of linking a graph.
#include "backends/cpu/queue.hpp"

namespace nearmost::cpu {

void CpuQueue::link(const Linking& linking) {
  const bool is_long = linking.phase == Linking::Phase::prune;
  parallel(linking.count, linking.list_length * (is_long ? linking.list_length : 10.0),
           [&](int64_t begin, int64_t end) {
             const Linking own = linking;
             for (int64_t node = begin; node < end; ++node)
               own.run(own.first + node, [](uint64_t& least, uint64_t value) {
                 return improve(least, value, std::less());
               });
           });
}

}  // namespace nearmost::cpu
