// sieve: runs the int8 tile over blocks of queries and appends its hits to their lists.
#include <algorithm>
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

class Sieve {
 public:
  Sieve(const SegmentView& segment, const Batch& batch, const Int8Kernel& kernel)
      : segment_(segment),
        batch_(batch),
        kernel_(kernel),
        code_bytes_(round_up(segment.rows.width, kernel.code_padding)) {
    const int64_t queries = batch.queries.count;
    const int64_t largest = std::clamp<int64_t>(kBlockBytes / code_bytes_, 1, kMostBlockQueries);
    block_ = round_up(divide_up(queries, divide_up(queries, largest)), kernel.query_padding);
    for (int64_t query = 0; query < queries; ++query) {
      const Gate gate = batch.gate(segment.frame, query);
      bases_.push_back(gate.base);
      slopes_.push_back(gate.slope);
      inverse_scales_.push_back(gate.inverse_scale);
      biases_.push_back(kernel.row_bias * batch.encoded[query].code_sum);
    }
  }

  int64_t blocks() const { return divide_up(batch_.queries.count, block_); }

  /// Reading a tile from memory takes as long as multiplying it by about this many queries.
  double terms_per_item() const {
    constexpr int64_t kMemoryQueries = 12;
    return static_cast<double>((block_ + kMemoryQueries) * kTileRows * (code_bytes_ + 8));
  }

  /// An item is one block of queries against one tile.
  void run(TileRange tiles, int64_t begin, int64_t end) const {
    std::vector<int32_t> least(block_);
    const auto hits = std::make_unique_for_overwrite<Hit[]>(block_ * kTileRows);
    for (int64_t item = begin; item < end; ++item) {
      const int64_t tile = tiles.first + item % tiles.count;
      if (is_redundant(segment_.tiles[tile], batch_.copies_needed())) continue;
      const int64_t first = item / tiles.count * block_;
      const int64_t count = std::min(block_, batch_.queries.count - first);
      set_thresholds(segment_.tiles[tile], first, count, least.data());
      const Hit* last =
          kernel_.run({segment_.codes + tile * kTileRows * code_bytes_, kTileRows,
                       batch_.codes + first * code_bytes_, static_cast<int>(count),
                       static_cast<int>(code_bytes_ / kWordBytes), least.data(), hits.get()});
      append_hits(hits.get(), last, first, tile);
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

  /// One query's hits in a panel are adjacent, and take their places together.
  void append_hits(const Hit* hit, const Hit* last, int64_t first, int64_t tile) const {
    const Lists<Survivor>& lists = batch_.survivors;
    while (hit != last) {
      const Hit* stop =
          std::find_if(hit, last, [&](const Hit& next) { return next.query != hit->query; });
      const int64_t query = first + hit->query;
      uint32_t place =
          std::atomic_ref(lists.counts[query]).fetch_add(stop - hit, std::memory_order_relaxed);
      for (; hit != stop && place < lists.capacity; ++hit, ++place) {
        lists.of(query)[place] = {hit->product - biases_[query],
                                  static_cast<uint32_t>(tile * kTileRows + hit->row)};
      }
      hit = stop;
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

void CpuQueue::sieve(const SegmentView& segment, const Batch& batch, TileRange tiles) {
  const Sieve sieve(segment, batch, *target_.int8);
  parallel(sieve.blocks() * tiles.count, sieve.terms_per_item() / target_.sieve_rate * 1e9,
           [&](int64_t begin, int64_t end) { sieve.run(tiles, begin, end); });
}

}  // namespace nearmost::cpu
