// Range search: every row within a radius, from exact searches that keep nothing beyond it.
//
// A query whose k places are all filled is asked again with more. A sample of the queries goes
// first: it tells which k suits the rest, and early on whether the result could fit in memory.
#include "search/within.hpp"

#include <algorithm>
#include <format>

#include "core/element.hpp"
#include "nearmost/error.hpp"
#include "runtime/devices.hpp"
#include "search/hit_lists.hpp"

namespace nearmost {
namespace {

// More places cost each query a little, and too few cost some a second search.
constexpr int64_t kFirstPlaces = 256;
constexpr int64_t kFewestPlaces = 8;
constexpr int64_t kPlacesGrowth = 8;
constexpr int64_t kPassPlaces = int64_t{1} << 22;
constexpr int64_t kPlaceBytes = 3 * sizeof(Neighbor);
// A sample is worth a search of its own with one part in this many of a batch's queries, or with
// this many possible results.
constexpr int64_t kBatchParts = 8;
constexpr double kManyResults = 1e8;
constexpr int64_t kSampleQueries = 32;

template <class Distance>
class Collector {
 public:
  Collector(Call& call, int64_t queries, double radius, int64_t most, const FindSome& find,
            Memory memory)
      : call_(call),
        radius_(radius),
        most_(most),
        find_(find),
        all_counts_(queries),
        lists_(call, dtype_of<Distance>(), memory) {}

  void run(const LoadedSearch& block) {
    const int64_t queries = block.place.count;
    search_ = block.search;
    first_query_ = block.place.first;
    counts_ = std::span(all_counts_).subspan(first_query_, queries);
    lines_ = call_.allocate<int64_t>(queries, Use::scratch);
    answered_ = 0;
    // A little beyond the radius, since a distance that underflows is returned as less.
    const double reach = radius_ + std::numeric_limits<Distance>::denorm_min();
    const double least = search_.formula.metric == Metric::dot ? -kInfinity : 0;
    search_.bound.key = key_of(std::max(reach, least), search_.float64_result);

    const bool is_sampled =
        queries >= call_.traits().batch_queries / kBatchParts ||
        (queries >= 2 * kSampleQueries &&
         static_cast<double>(queries) * static_cast<double>(most_) > kManyResults);
    std::vector<int64_t> sample;
    std::vector<int64_t> rest;
    for (int64_t query = 0; query < queries; ++query)
      (is_sampled && query % (queries / kSampleQueries) == 0 ? sample : rest).push_back(query);
    int64_t places = kFirstPlaces;
    for (std::vector<int64_t> open = sample; !open.empty(); places *= kPlacesGrowth) {
      open = ask(open, places);
      check_fits(static_cast<double>(all_counts_.size()) * usual_counts(sample).mean);
    }
    places = is_sampled ? 2 * usual_counts(sample).most + kFewestPlaces : kFirstPlaces;
    while (!rest.empty()) {
      const std::size_t asked = rest.size();
      rest = ask(rest, places);
      // Where nearly all fill their places, they are far too few.
      places *= rest.size() >= asked - asked / 8 && places <= kFirstPlaces
                    ? kPlacesGrowth * kPlacesGrowth
                    : kPlacesGrowth;
    }
  }

  RangeResult deliver() { return lists_.deliver(all_counts_); }

 private:
  struct Usual {
    double mean;
    int64_t most;
  };

  /// The largest eighth count as the one below them, so that a rare query misleads nothing.
  Usual usual_counts(const std::vector<int64_t>& sample) const {
    std::vector<int64_t> counts;
    counts.reserve(sample.size());
    for (const int64_t query : sample) counts.push_back(counts_[query]);
    std::ranges::sort(counts);
    Usual usual{0, counts[counts.size() * 7 / 8 - 1]};
    for (const int64_t count : counts)
      usual.mean +=
          static_cast<double>(std::min(count, usual.most)) / static_cast<double>(counts.size());
    return usual;
  }

  /// The pieces and the result are in memory together.
  void check_fits(double results) {
    constexpr double kAlwaysFits = 1 << 26;
    const double bytes = 2 * results * (sizeof(Distance) + sizeof(int64_t));
    if (bytes <= kAlwaysFits) return;
    if (free_bytes_ == 0)
      free_bytes_ = static_cast<double>(backend_of(Memory::host()).info().free_memory);
    if (bytes <= free_bytes_) return;
    throw ValueError(std::format(
        "radius is {:g}, within which are about {:.0f} rows or more; they take {:.1f} GB, and "
        "{:.1f} GB is free; pass a smaller radius, a limit or fewer queries",
        radius_, results, bytes / 1e9, free_bytes_ / 1e9));
  }

  /// Returns the queries that need more places.
  std::vector<int64_t> ask(const std::vector<int64_t>& queries, int64_t places) {
    const int64_t k = std::clamp<int64_t>(most_, 1, places);
    const int64_t affordable = call_.backend().pool().scratch_bytes(INT64_MAX) / kPlaceBytes;
    const int64_t step = std::max<int64_t>(std::min(kPassPlaces, affordable) / k, 1);
    std::vector<int64_t> open;
    for (int64_t first = 0; first < std::ssize(queries); first += step) {
      const auto start = queries.begin() + first;
      search({start, start + std::min(step, std::ssize(queries) - first)}, k, open);
      check_fits(static_cast<double>(found_));
      call_.advance(static_cast<double>(answered_));
    }
    return open;
  }

  void search(const std::vector<int64_t>& queries, int64_t k, std::vector<int64_t>& open) {
    const auto count = std::ssize(queries);
    std::vector<int64_t> lines(queries.back() + 1 - queries.front());
    for (int64_t line = 0; line < count; ++line) lines[queries[line] - queries.front()] = line;
    call_.queue().copy(lines_.get() + queries.front(), lines.data(),
                       std::ssize(lines) * int64_t{sizeof(int64_t)});
    const OwnedHits hits = scratch_hits(call_, count * k, dtype_of<Distance>());
    search_.report = {.distances = hits.distances.get(),
                      .ids = hits.view().ids,
                      .stride = k,
                      .columns = k,
                      .lines = lines_.get()};
    find_(search_, queries);

    const std::vector<int64_t> counts = count_hits(hits.view(), count, k);
    std::vector<QueryHits> answered;
    answered.reserve(count);
    for (int64_t line = 0; line < count; ++line) {
      found_ += counts[line] - std::exchange(counts_[queries[line]], counts[line]);
      if (counts[line] == k && k < most_) {
        open.push_back(queries[line]);
      } else {
        answered.push_back({first_query_ + queries[line], line * k, counts[line]});
      }
    }
    answered_ += std::ssize(answered);
    lists_.add(hits.view(), std::move(answered));
  }

  std::vector<int64_t> count_hits(const Hits& hits, int64_t lines, int64_t k) const {
    constexpr Distance kLargest = std::numeric_limits<Distance>::max();
    auto last = static_cast<Distance>(
        std::isinf(radius_) ? radius_ : std::clamp<double>(radius_, -kLargest, kLargest));
    if (last > radius_) last = std::nextafter(last, -std::numeric_limits<Distance>::infinity());
    const auto counts = call_.allocate<int64_t>(lines, Use::scratch);
    call_.queue().count_hits({hits, std::is_same_v<Distance, double>, lines, k, std::min(k, most_),
                              HitCount::order_of(from_bits<KeyFor<Distance>>(last)), counts.get()});
    return call_.download(counts.get(), lines);
  }

  Call& call_;
  ExactSearch search_;
  double radius_;
  int64_t most_;
  const FindSome& find_;
  std::vector<int64_t> all_counts_;  ///< by query: the rows known to be within the radius
  int64_t first_query_ = 0;          ///< of the present block
  std::span<int64_t> counts_;        ///< its own
  std::shared_ptr<int64_t> lines_;
  HitLists lists_;
  int64_t found_ = 0;
  int64_t answered_ = 0;
  double free_bytes_ = 0;
};

}  // namespace

RangeResult find_within(Call& call, const Request& request, const OwnRows& own, double radius,
                        int64_t most, const VisitSearch& start, const FindSome& find) {
  const auto collect = [&]<class Distance>(Distance /*type*/) {
    Collector<Distance> collector(call, request.problem().queries, radius, most, find,
                                  request.result_memory(own));
    request.for_each_block(call, own, [&](LoadedSearch& block) {
      start(block);
      collector.run(block);
    });
    return collector.deliver();
  };
  return request.has_float64_result() ? collect(double{}) : collect(float{});
}

}  // namespace nearmost
