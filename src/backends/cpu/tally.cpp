// tally: moves rows between the clusters' sums.
#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/tally.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

/// Keeps the sums of the clusters in [begin, end), so that no two threads write to the same.
template <class Value>
class Bookkeeper {
 public:
  Bookkeeper(const Tally& tally, int64_t begin, int64_t end)
      : tally_(tally),
        begin_(begin),
        end_(end),
        reader_(tally.rows.values),
        rests_(tally.sums.limb_stride()) {}

  void run(int64_t problem) {
    constexpr int kAhead = 2;  // rows on their way from memory
    const Points& rows = tally_.rows;
    const int64_t first_cluster = problem * tally_.k;
    const int64_t end = rows.number(problem + 1, 0);
    for (int64_t first = rows.number(problem, 0); first < end; first += kBlockRows) {
      std::array<int64_t, kBlockRows> moved;
      const int count = list_moved(first, std::min<int64_t>(kBlockRows, end - first), first_cluster,
                                   moved.data());
      for (int i = 0; i < count; ++i) {
        if (i + kAhead < count) reader_.prefetch(moved[i + kAhead]);
        const int64_t to = tally_.labels[moved[i]];
        const int64_t from = tally_.counted[moved[i]];
        if (owns(first_cluster, to)) add(moved[i], first_cluster + to, 0);
        if (owns(first_cluster, from)) add(moved[i], first_cluster + from, -1);
      }
      check_stop();
    }
  }

 private:
  static constexpr int kBlockRows = 1024;

  HWY_INLINE bool owns(int64_t first_cluster, int64_t label) const {
    return label >= 0 && first_cluster + label >= begin_ && first_cluster + label < end_;
  }

  /// Few rows move, so they are flagged in a loop that vectorises, and then found eight at a time.
  HWY_INLINE int list_moved(int64_t first, int64_t rows, int64_t first_cluster,
                            int64_t* moved) const {
    const auto low = static_cast<uint32_t>(std::max<int64_t>(begin_ - first_cluster, 0));
    const auto span = static_cast<uint32_t>(std::min(end_ - first_cluster, tally_.k)) - low;
    const int64_t* labels = tally_.labels + first;
    const int32_t* counted = tally_.counted + first;
    std::array<uint8_t, kBlockRows> flags{};
    for (int64_t i = 0; i < rows; ++i) {
      const auto to = static_cast<uint32_t>(labels[i]);
      const auto from = static_cast<uint32_t>(counted[i]);
      flags[i] =
          static_cast<int>(to != from) & static_cast<int>(std::min(to - low, from - low) < span);
    }
    int count = 0;
    for (int64_t i = 0; i < rows; i += sizeof(uint64_t)) {
      uint64_t eight = 0;
      std::memcpy(&eight, &flags[i], sizeof eight);
      for (; eight != 0; eight &= eight - 1)
        moved[count++] = first + i + __builtin_ctzll(eight) / 8;
    }
    return count;
  }

  /// A `sign` of all ones subtracts.
  HWY_INLINE void add(int64_t number, int64_t cluster, int64_t sign) {
    const Tally tally = tally_;
    const int64_t width = tally.sums.width;
    const Value* HWY_RESTRICT row = reader_.read(number);
    const double weight = tally.weights.of(number);
    const double unit = tally.weights.unit_of(number);
    double* HWY_RESTRICT rests = rests_.data();
    int64_t* HWY_RESTRICT digits = tally.sums.of(cluster);
    uint64_t left = 0;
    const auto take = [&](int64_t column, double rest) HWY_ATTR {
      digits[column] += (tally.sums.format.take_digit(rest) ^ sign) - sign;
      rests[column] = rest;
      left |= from_bits<uint64_t>(rest) << 1U;
    };
    for (int64_t column = 0; column < width; ++column)
      take(column, tally.term(row[column], weight, unit));
    take(width, tally.weight_term(weight));
    for (int limb = 1; limb < tally.sums.format.limbs && left != 0; ++limb) {
      digits += width + 1;
      left = 0;
      for (int64_t column = 0; column <= width; ++column) take(column, rests[column]);
    }
  }

  const Tally& tally_;
  int64_t begin_;
  int64_t end_;
  RowReader<Value> reader_;
  std::vector<double> rests_;
};

template <class Value>
void tally_clusters(const Tally& tally, int64_t begin, int64_t end) {
  Bookkeeper<Value> bookkeeper(tally, begin, end);
  for (int64_t problem = begin / tally.k; problem * tally.k < end; ++problem)
    bookkeeper.run(problem);
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::tally(const Tally& tally) {
  const Matrix& rows = tally.rows.values;
  const auto kernel = NEARMOST_FOR_ROWS(target_.vectors, rows.dtype, tally_clusters);
  // Each part reads all of its problems' labels, so there are no more parts than threads.
  const int64_t clusters = tally.sums.clusters;
  const int64_t parts = std::min<int64_t>(thread_count(), clusters);
  parallel(parts,
           static_cast<double>(rows.count * (rows.width + 16)) / 16 / static_cast<double>(parts),
           [&](int64_t begin, int64_t end) {
             kernel(tally, clusters * begin / parts, clusters * end / parts);
           });
  parallel(rows.count, 0.3, [&](int64_t begin, int64_t end) {
    std::copy(tally.labels + begin, tally.labels + end, tally.counted + begin);
  });
}

}  // namespace nearmost::cpu
#endif
