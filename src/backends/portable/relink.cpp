// relink: a group to a node, and a thread to a pair.
#include "backends/portable/pair.hpp"
#include "backends/portable/tile.hpp"

namespace nearmost::portable {
namespace {

constexpr int kThreads = 64;

struct Members {
  static int size() { return kGroupThreads; }
  static int member() { return thread_in_group(); }
  static bool leads() { return thread_in_group() == 0; }
  static bool speaks() { return true; }
  static void sync() { sync_group(); }
};

struct LinkMeter {
  const Relinking& relinking;

  static void prefetch(int64_t /*row*/, bool /*on_codes*/) {}

  uint32_t key(int64_t first, int64_t second, bool on_codes) const {
    if (on_codes) return QueryCode::key(squares(first, second));
    const Matrix& rows = relinking.rows;
    return with_stored_type(rows.dtype, [&](auto element) {
      using T = decltype(element);
      return measured_key(distance_between(relinking.formula, sizeof(T) == 8, rows.row<T>(first),
                                           rows.row<T>(second), rows.width, Crew(1)));
    });
  }

  int count_below(const uint32_t* rows, int last, uint32_t bar, bool on_codes) const {
    int count = 0;
    for (int i = 0; i < last; ++i) count += key(rows[last], rows[i], on_codes) < bar ? 1 : 0;
    return count;
  }

  int squares(int64_t first, int64_t second) const {
    const int chunks = chunks_in(relinking.rows.width);
    const auto* codes = reinterpret_cast<const Chunk*>(relinking.codes.codes);
    int sum = 0;
    for (int start = 0; start < chunks; start += 2) {
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const Chunk a = codes[first * chunks + start + i];
        const Chunk b = codes[second * chunks + start + i];
        sum = add_chunk_products(a, a,
                                 add_chunk_products(b, b, sum - 2 * add_chunk_products(a, b, 0)));
      }
    }
    return sum;
  }
};

NEARMOST_KERNEL void relink_nodes(const Relinking& relinking) {
  known(relinking.rows.dtype);
  known(relinking.formula.metric);
  const LinkMeter meter{relinking};
  relinking.run(group_number(), *group_array<RelinkRoom>(1), Members(), meter);
}

}  // namespace

void PortableQueue::relink(const Relinking& relinking) {
  launch(KERNEL(relink_nodes), {relinking.count, kThreads}, relinking);
}

}  // namespace nearmost::portable
