// link: one phase of linking a graph.
#include "backends/cpu/queue.hpp"

namespace nearmost::cpu {
namespace {

/// An atomic step waits for its memory alone, so a node's offers would else miss one by one.
void prefetch_offers(const Linking& linking, int64_t node) {
  constexpr int kLineOffers = 8;
  for (int rank = 0; rank < linking.degree; ++rank) {
    const int64_t target = linking.links[node * linking.degree + rank];
    for (int i = 0; i < linking.most_back && target != kNoRow; i += kLineOffers)
      __builtin_prefetch(linking.offers + target * linking.most_back + i, 1);
  }
}

}  // namespace

void CpuQueue::link(const Linking& linking) {
  const bool is_long = linking.phase == Linking::Phase::prune;
  parallel(linking.count, linking.list_length * (is_long ? linking.list_length : 10.0),
           [&](int64_t begin, int64_t end) {
             const Linking own = linking;
             for (int64_t node = begin; node < end; ++node) {
               if (own.phase == Linking::Phase::offer && node + 1 < end)
                 prefetch_offers(own, own.first + node + 1);
               own.run(own.first + node, [](uint64_t& least, uint64_t value) {
                 return improve(least, value, std::less());
               });
             }
           });
}

}  // namespace nearmost::cpu
