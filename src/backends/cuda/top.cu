// group_best and top: the k best scores of each row.
#include <algorithm>
#include <bit>
#include <cub/device/device_merge_sort.cuh>

#include "backends/cuda/rows.cuh"
#include "backends/cuda/sorting.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kMostThreads = 1024;
constexpr int kQuadsInFlight = 4;
/// A block sorts this many in shared memory. A larger k is sorted by the whole chip, with each
/// item's row above its column in its id.
constexpr int kMostSorted = 2048;
constexpr int kColumnBits = 40;

using Select = RadixSelect<11>;

/// `lanes` threads, a power of two, share a group.
template <class T>
__global__ void __launch_bounds__(kThreads)
    find_group_best(GroupBest groups, int lanes, unsigned blocks_per_row) {
  using Real = RealFor<T>;
  const int64_t row = blockIdx.x / blocks_per_row;
  const int64_t group =
      int64_t{blockIdx.x % blocks_per_row} * (kThreads / lanes) + threadIdx.x / lanes;
  const T* scores = groups.scores.row<T>(row);
  const int64_t end = min((group + 1) * groups.group, groups.scores.width);
  const bool whole_quads = has_whole_quads(scores, groups.scores.width);

  KeyFor<Real> best = ~KeyFor<Real>{0};
  for (int64_t first = group * groups.group + threadIdx.x % lanes * kQuad; first < end;
       first += kQuadsInFlight * kQuad * lanes) {
    Quad<T> quads[kQuadsInFlight];
    load_quads(scores, first, kQuad * lanes, end, whole_quads, quads);
#pragma unroll
    for (int i = 0; i < kQuadsInFlight * kQuad; ++i) {
      const auto key = rank_key<Real>(value_of(quads[i / kQuad].values[i % kQuad]), groups.largest);
      if (i / kQuad * kQuad * lanes + i % kQuad < end - first) best = min(best, key);
    }
  }
  for (int distance = lanes / 2; distance > 0; distance /= 2)
    best = min(best, __shfl_xor_sync(kAllLanes, best, distance));
  if (threadIdx.x % lanes == 0 && group < groups.groups()) {
    static_cast<Real*>(groups.best)[row * groups.groups() + group] =
        score_of<Real>(best, groups.largest);
  }
}

/// Which candidates a row has. It is a constant so that their loads have no branch between them.
enum class Source : uint8_t { row, groups, rest_of_row };

template <Source From, class T>
class Candidates {
  using Key = KeyFor<RealFor<T>>;

 public:
  __device__ Candidates(const Top& top, int64_t row)
      : top_(top),
        row_(row),
        first_(From == Source::rest_of_row ? top.first_item<T>(row) : Neighbor{}) {}

  /// Those past the row's end, or in earlier results, do not count.
  __device__ Keyed<Key> key(int64_t candidate) const {
    const int64_t column = column_of(candidate);
    const bool is_inside = From != Source::groups || column < top_.scores.width;
    const Neighbor item = top_.item<T>(row_, is_inside ? column : 0);
    return {static_cast<Key>(item.key),
            is_inside && !(From == Source::rest_of_row && item < first_)};
  }

  __device__ Neighbor item(int64_t candidate, const Keyed<Key>& keyed) const {
    return keyed.counts ? Neighbor{keyed.key, static_cast<uint64_t>(column_of(candidate))}
                        : Neighbor::none();
  }

  /// Calls `visit(candidate, item)` for this thread's share of those with keys up to `last_key`.
  template <class Visit>
  __device__ void for_each(uint64_t last_key, Visit visit) const {
    for_each_item(
        top_.candidates(), [&](int64_t i) { return key(i); },
        [&](int64_t i, const Keyed<Key>& keyed) {
          if (keyed.key <= last_key) visit(i, item(i, keyed));
        });
  }

  /// The k best are the candidates up to this one. Columns are looked at only to break a tie.
  __device__ Neighbor find_last(Select& select) const {
    const int64_t count = top_.candidates();
    const Cutoff<Key> by_score =
        select.find<Key>(count, top_.k, 8 * sizeof(Key), [&](int64_t i) { return key(i); });
    if (by_score.ties == Cutoff<Key>::kAll) return {by_score.key, INT64_MAX};
    const auto by_column = select.find<uint64_t>(
        count, by_score.ties, 64 - __clzll(top_.scores.width), [&](int64_t i) {
          const Keyed<Key> keyed = key(i);
          return Keyed<uint64_t>{item(i, keyed).id, keyed.counts && keyed.key == by_score.key};
        });
    return {by_score.key, by_column.key};
  }

 private:
  __device__ int64_t column_of(int64_t candidate) const {
    return From == Source::groups ? top_.column_in_groups(row_, candidate) : candidate;
  }

  const Top& top_;
  int64_t row_;
  Neighbor first_;
};

/// A block takes a row. With `unsorted`, it leaves its k best there.
template <Source From, class T>
__global__ void __launch_bounds__(kMostThreads)
    top_rows(const Top top, int room, Neighbor* unsorted) {
  extern __shared__ Neighbor sorted[];
  __shared__ Select select;
  __shared__ uint32_t taken;
  const int64_t row = blockIdx.x;
  const Candidates<From, T> candidates(top, row);
  const bool takes_all = top.candidates() <= room;

  if (takes_all) {
    candidates.for_each(Neighbor::none().key,
                        [&](int64_t i, const Neighbor& item) { sorted[i] = item; });
  } else {
    if (threadIdx.x == 0) taken = 0;
    const Neighbor last = candidates.find_last(select);
    candidates.for_each(last.key, [&](int64_t /*i*/, const Neighbor& item) {
      if (last < item) return;
      const uint32_t place = atomicAdd(&taken, 1U);
      if (top.values == nullptr) return top.write<T>(row, place, item.id);
      if (unsorted == nullptr) {
        sorted[place] = item;
      } else {
        unsorted[row * top.k + place] = {item.key, item.id | row << kColumnBits};
      }
    });
    if (top.values == nullptr || unsorted != nullptr) return;
  }
  sort_in_block(sorted, takes_all ? top.candidates() : top.k);
  for (int64_t place = threadIdx.x; place < top.places; place += blockDim.x) {
    top.write<T>(row, place, place < top.k ? static_cast<int64_t>(sorted[place].id) : -1);
  }
}

/// A thread takes a score of a narrow row, whose place is the number of better ones.
template <class T>
__global__ void __launch_bounds__(kThreads) rank_narrow_rows(const Top top) {
  using Key = KeyFor<RealFor<T>>;
  __shared__ Key keys[kThreads];
  const auto width = static_cast<unsigned>(top.scores.width);
  const unsigned column = threadIdx.x % width;
  const int64_t row = int64_t{blockIdx.x} * (blockDim.x / width) + threadIdx.x / width;
  const auto own = static_cast<Key>(top.item<T>(min(row, top.scores.count - 1), column).key);
  keys[threadIdx.x] = own;
  __syncthreads();
  if (row >= top.scores.count) return;
  const Key* others = keys + threadIdx.x - column;
  int place = 0;
#pragma unroll 4
  for (unsigned i = 0; i < width; ++i) place += others[i] < own || (others[i] == own && i < column);
  if (place < top.k) top.write<T>(row, place, column);
  for (int64_t spare = top.k + column; spare < top.places; spare += width)
    top.write<T>(row, spare, -1);
}

struct ByRowThenScore {
  __device__ bool operator()(const Neighbor& a, const Neighbor& b) const {
    return a.id >> kColumnBits != b.id >> kColumnBits ? a.id < b.id : a < b;
  }
};

template <class T>
__global__ void write_sorted(Top top, const Neighbor* sorted) {
  const int64_t at = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  const int64_t row = at / top.places;
  const int64_t place = at % top.places;
  if (row >= top.scores.count) return;
  top.write<T>(row, place,
               place < top.k ? static_cast<int64_t>(sorted[row * top.k + place].id) %
                                   (int64_t{1} << kColumnBits)
                             : -1);
}

}  // namespace

void CudaQueue::group_best(const GroupBest& groups) {
  const auto lanes =
      static_cast<int>(std::min<int64_t>(groups.group / (kQuadsInFlight * kQuad), kWarp));
  const unsigned blocks_per_row = blocks_for(groups.groups(), kThreads / lanes);
  with_stored_type(groups.scores.dtype, [&](auto element) {
    launch("group_best", find_group_best<decltype(element)>,
           {blocks_for(groups.scores.count * blocks_per_row, 1), kThreads}, groups, lanes,
           blocks_per_row);
  });
}

void CudaQueue::top(const Top& top) {
  constexpr int64_t kCandidatesPerThread = 32;
  constexpr int64_t kWidestNarrowRow = 64;
  const int64_t rows = top.scores.count;
  const int64_t width = top.scores.width;
  if (top.groups == nullptr && !top.continues && width > 0 && width <= kWidestNarrowRow) {
    return with_stored_type(top.scores.dtype, [&](auto element) {
      launch("top", rank_narrow_rows<decltype(element)>,
             {blocks_for(rows, kThreads / width), static_cast<unsigned>(kThreads / width * width)},
             top);
    });
  }
  const int most = static_cast<int>(std::clamp<int64_t>(top.candidates() / 2, kWarp, kMostThreads));
  // With many rows, smaller blocks let one's sort overlap another's loads.
  const int64_t wanted =
      std::min<int64_t>(std::max(top.candidates() / kCandidatesPerThread, top.k / 4), kThreads);
  const int threads = threads_per_item(rows, wanted, most);
  const bool is_long = top.k > kMostSorted;
  const int room =
      is_long ? 0 : static_cast<int>(std::bit_ceil<uint64_t>(std::max<int64_t>(top.k, 2 * kWarp)));
  const Buffer buffer = is_long && top.values != nullptr
                            ? allocate(rows * top.k * sizeof(Neighbor), Use::scratch)
                            : nullptr;
  auto* unsorted = static_cast<Neighbor*>(buffer.get());

  with_stored_type(top.scores.dtype, [&](auto element) {
    using T = decltype(element);
    const auto kernel =
        top.groups != nullptr
            ? top_rows<Source::groups, T>
            : (top.continues ? top_rows<Source::rest_of_row, T> : top_rows<Source::row, T>);
    launch("top", kernel, {blocks_for(rows, 1), threads, room * static_cast<int>(sizeof(Neighbor))},
           top, room, unsorted);
    if (unsorted == nullptr) return;
    run_cub("top", [&](void* scratch, size_t& bytes) {
      return cub::DeviceMergeSort::SortKeys(scratch, bytes, unsorted, rows * top.k,
                                            ByRowThenScore(), stream_);
    });
    launch("top", write_sorted<T>, {blocks_for(rows * top.places, kThreads), kThreads}, top,
           unsorted);
  });
}

}  // namespace nearmost::cuda
