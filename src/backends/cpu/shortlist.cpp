// shortlist: applies the sieve's second test and chooses the survivors to measure next.
#include <algorithm>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/shortlist.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/cutoff-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

/// Takes queries one after another, in the ranking room of the first, which thus stays in cache.
template <Metric Kind>
class Shortlister {
 public:
  Shortlister(const SegmentView& segment, const Batch& batch, int64_t first_query)
      : segment_(segment),
        batch_(batch),
        lowers_(reinterpret_cast<float*>(batch.ranking_room(first_query))),
        uppers_(lowers_ + batch.survivors.capacity) {}

  void run(int64_t query, Shortlisting how) {
    const int64_t count = batch_.survivors.counts[query];
    if (count == 0 || batch_.has_overflowed(query)) return;
    // Rows that may not be returned get infinite bounds.
    float limit = std::min(batch_.limit(segment_.frame, query), std::numeric_limits<float>::max());
    for (int64_t first = 0; first < count; first += kRun)
      bound(query, first, std::min(kRun, count - first), limit);

    float bar = kFloatInfinity;
    if (batch_.is_ranked(count_at_most(lowers_, count, limit), how)) {
      EncodedQuery& encoded = batch_.encoded[query];
      const float cutoff = cutoff_of(uppers_, count, batch_.needed());
      if (how.most_on_sketch == 0)
        encoded.ceiling = std::min(encoded.ceiling, limit_over(segment_.frame, encoded, cutoff));
      limit = std::min(limit, encoded.ceiling);
      const auto choice = batch_.choice_among(count_at_most(lowers_, count, limit), how);
      if (choice == Shortlisting::Choice::promising) bar = cutoff;
      if (choice == Shortlisting::Choice::none) bar = -kFloatInfinity;
    }
    part(query, count, limit, bar);
    if (how.most_on_sketch != 0 && batch_.chosen.counts[query] > how.most_on_sketch) {
      batch_.chosen.counts[query] = 0;
      batch_.survivors.counts[query] = batch_.survivors.capacity + 1;
    }
  }

 private:
  static constexpr int64_t kRun = 64;
  static_assert(kTileRows % kRun == 0, "lists have room for whole tiles");

  /// Gathers the terms of a run of survivors, so that their bounds are computed in vectors.
  HWY_INLINE void bound(int64_t query, int64_t first, int64_t count, float limit) {
    const Survivor* survivors = batch_.survivors.of(query) + first;
    // Members have arrays of their own, and whole vectors are filled up with the last survivor.
    const int64_t padded = count + (-count & (kFloatLanes - 1));
    float norms[kRun];
    float radii[kRun];
    float scales[kRun];
    uint32_t rows[kRun];
    int32_t products[kRun];
    for (int64_t i = 0; i < padded; ++i) {
      const Survivor& survivor = survivors[std::min(i, count - 1)];
      const Slot& slot = segment_.slots[survivor.slot];
      norms[i] = slot.squared_norm;
      radii[i] = slot.radius;
      scales[i] = slot.scale;
      rows[i] = slot.row;
      products[i] = survivor.product;
    }
    for (int64_t i = 0; batch_.filter.is_active() && i < count; ++i) {
      if (rows[i] != kNoRow &&
          !batch_.filter.admits(batch_.queries[query], segment_.first_row + rows[i]))
        rows[i] = kNoRow;
    }
    Frame frame = segment_.frame;
    frame.metric = Kind;
    const EncodedQuery encoded = batch_.encoded[query];
    float* HWY_RESTRICT lowers = lowers_ + first;
    float* HWY_RESTRICT uppers = uppers_ + first;
    for (int64_t i = 0; i < padded; ++i) {
      const GapRange gap =
          gap_range(frame, encoded, {norms[i], radii[i], scales[i], 0}, products[i]);
      const float lower = rows[i] != kNoRow ? gap.lower : kFloatInfinity;
      lowers[i] = lower;
      uppers[i] = lower <= limit ? gap.upper : kFloatInfinity;
    }
  }

  /// Of those within the limit, chooses the ones whose upper bounds are at most `bar`.
  HWY_INLINE void part(int64_t query, int64_t count, float limit, float bar) {
    Survivor* survivors = batch_.survivors.of(query);
    uint32_t* rows = batch_.chosen.of(query);
    uint32_t chosen = 0;
    uint32_t kept = 0;
    for_each_not_above(lowers_, count, limit, [&](int64_t i) HWY_ATTR {
      const uint32_t is_chosen = uppers_[i] <= bar ? 1 : 0;
      rows[chosen] = survivors[i].slot;
      survivors[kept] = survivors[i];
      chosen += is_chosen;
      kept += 1 - is_chosen;
    });
    for (uint32_t i = 0; i < chosen; ++i) rows[i] = segment_.slots[rows[i]].row;
    batch_.chosen.counts[query] = chosen;
    batch_.survivors.counts[query] = kept;
  }

  const SegmentView& segment_;
  const Batch& batch_;
  float* lowers_;
  float* uppers_;
};

void shortlist_queries(const SegmentView& segment, const Batch& batch, Shortlisting how,
                       int64_t begin, int64_t end) {
  const auto run = [&](auto shortlister) HWY_ATTR {
    for (int64_t query = begin; query < end; ++query) shortlister.run(query, how);
  };
  const Metric metric = segment.frame.metric;
  if (metric == Metric::dot) return run(Shortlister<Metric::dot>(segment, batch, begin));
  if (metric == Metric::cosine) return run(Shortlister<Metric::cosine>(segment, batch, begin));
  run(Shortlister<Metric::euclidean>(segment, batch, begin));
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::shortlist(const SegmentView& segment, const Batch& batch, Shortlisting how) {
  const auto kernel = NEARMOST_FOR_VECTORS(target_.vectors, shortlist_queries);
  parallel(batch.queries.count, 30 + 3 * mean_length(batch.survivors, batch.queries.count),
           [&](int64_t begin, int64_t end) { kernel(segment, batch, how, begin, end); });
}

}  // namespace nearmost::cpu
#endif
