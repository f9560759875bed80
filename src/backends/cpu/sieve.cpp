// sieve: runs the int8 tile over blocks of queries and appends its hits to their lists.
#include <algorithm>
#include <bit>
#include <memory>
#include <vector>

#include "backends/cpu/queue.hpp"

namespace nearmost::cpu {
namespace {

// A block of queries stays in the second-level cache while tiles stream past it. Larger blocks
// read the rows from memory less often.
constexpr int64_t kBlockBytes = int64_t{256} << 10;
constexpr int64_t kMostBlockQueries = 384;
// Above every product, and small enough to take any bias without overflow.
constexpr float kProductBound = 0x1p30F;

// A run of tiles is long enough to repay fetching its block, and short enough to share out.
constexpr double kLongestRunNanoseconds = 1e6;
constexpr int64_t kRunsPerThread = 8;

class Sieve {
 public:
  Sieve(const SegmentView& segment, const Batch& batch, const Int8Kernel& kernel)
      : segment_(segment),
        batch_(batch),
        kernel_(kernel),
        code_bytes_(round_up(segment.rows.width, kernel.code_padding)),
        bases_(batch.queries.count),
        slopes_(bases_.size()),
        inverse_scales_(bases_.size()),
        biases_(bases_.size()) {
    const int64_t queries = batch.queries.count;
    const int64_t largest = std::clamp<int64_t>(kBlockBytes / code_bytes_, 1, kMostBlockQueries);
    const int64_t blocks = divide_up(queries, largest);
    block_ = round_up(divide_up(queries, blocks), kernel.query_padding);
  }

  void set_gates(int64_t begin, int64_t end) {
    for (int64_t query = begin; query < end; ++query) {
      const Gate gate = batch_.gate(segment_.frame, query);
      bases_[query] = gate.base;
      slopes_[query] = gate.slope;
      inverse_scales_[query] = gate.inverse_scale;
      biases_[query] = kernel_.row_bias * batch_.encoded[query].code_sum;
    }
  }

  int64_t blocks() const { return divide_up(batch_.queries.count, block_); }

  /// Of a block against a tile. Reading a tile from memory takes as long as multiplying it by about
  /// this many queries.
  double terms_per_tile() const {
    constexpr int64_t kMemoryQueries = 12;
    return static_cast<double>((block_ + kMemoryQueries) * kTileRows * (code_bytes_ + 8));
  }

  void run(int64_t block, TileRange tiles) const {
    const int64_t first = block * block_;
    const int64_t count = std::min(block_, batch_.queries.count - first);
    std::vector<int32_t> least(block_);
    const auto hits =
        std::make_unique_for_overwrite<Hit[]>(block_ * kTileRows / kernel_.panel_rows);
    const auto lines = std::make_unique_for_overwrite<CacheLine[]>(
        block_ * kTileRows * sizeof(int32_t) / sizeof(CacheLine));
    auto* products = reinterpret_cast<int32_t*>(lines.get());
    for (int64_t tile = tiles.first; tile < tiles.first + tiles.count; ++tile) {
      if (is_redundant(segment_.tiles[tile], batch_.copies_needed())) continue;
      set_thresholds(segment_.tiles[tile], first, count, least.data());
      const Hit* last = kernel_.run({segment_.codes + tile * kTileRows * code_bytes_, kTileRows,
                                     batch_.codes + first * code_bytes_, static_cast<int>(count),
                                     static_cast<int>(code_bytes_ / kWordBytes), least.data(),
                                     hits.get(), products});
      for (const Hit* hit = hits.get(); hit != last; ++hit)
        append_hit(*hit, products + (hit - hits.get()) * kernel_.panel_rows, first + hit->query,
                   tile);
    }
  }

 private:
  void set_thresholds(Tile tile, int64_t first, int64_t count, int32_t* __restrict least) const {
    for (int64_t query = first; query < first + count; ++query) {
      const float product =
          least_product({bases_[query], slopes_[query], inverse_scales_[query]}, tile);
      const float bounded = std::min(std::max(product, -kProductBound), kProductBound);
      const int32_t biased = static_cast<int32_t>(bounded) + biases_[query];
      least[query - first] = product >= kProductBound ? kUnreachable : biased;
    }
  }

  void append_hit(const Hit& hit, const int32_t* products, int64_t query, int64_t tile) const {
    const Lists<Survivor>& lists = batch_.survivors;
    const uint32_t place =
        std::atomic_ref(lists.counts[query]).fetch_add(hit.count, std::memory_order_relaxed);
    if (place + hit.count > lists.capacity) return;
    Survivor* survivor = lists.of(query) + place;
    const auto first_slot = static_cast<uint32_t>(tile * kTileRows + hit.row);
    const int32_t bias = biases_[query];
    for (uint64_t lanes = hit.lanes; lanes != 0; lanes &= lanes - 1) {
      const uint32_t lane = std::countr_zero(lanes);
      *survivor++ = {products[lane] - bias, first_slot + lane};
    }
  }

  const SegmentView& segment_;
  const Batch& batch_;
  const Int8Kernel& kernel_;
  int64_t code_bytes_;
  int64_t block_ = 0;
  // The gates, one array a member, so that the thresholds vectorise.
  std::vector<float> bases_;
  std::vector<float> slopes_;
  std::vector<float> inverse_scales_;
  std::vector<int32_t> biases_;
};

}  // namespace

/// An item is a block against a run of tiles. Blocks vary fastest, so threads share the rows that
/// they read and seldom the lists that they write.
void CpuQueue::sieve(const SegmentView& segment, const Batch& batch, TileRange tiles) {
  Sieve sieve(segment, batch, target_.int8_for(segment.rows.width));
  parallel(batch.queries.count, 15,
           [&](int64_t begin, int64_t end) { sieve.set_gates(begin, end); });
  const int64_t blocks = sieve.blocks();
  const double tile_nanoseconds = sieve.terms_per_tile() / target_.sieve_rate * 1e9;
  const int64_t run = std::min(divide_up(tiles.count * blocks, kRunsPerThread * thread_count()),
                               static_cast<int64_t>(kLongestRunNanoseconds / tile_nanoseconds) + 1);
  parallel(blocks * divide_up(tiles.count, run),
           static_cast<double>(std::min(run, tiles.count)) * tile_nanoseconds,
           [&](int64_t begin, int64_t end) {
             for (int64_t item = begin; item < end; ++item) {
               const int64_t done = item / blocks * run;
               sieve.run(item % blocks, {tiles.first + done, std::min(run, tiles.count - done)});
             }
           });
}

}  // namespace nearmost::cpu
