// assign, on the sieve's path: int8 products of a block of rows, their scores, and then leads.
#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/assign_sieve.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/contest-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

using Ints = hn::RebindToSigned<Floats>;

/// More rows read the centres' codes from memory less often.
inline constexpr int kStripRows = 48;
/// With room for the kernel's padding, which on any target divides the strip or is at most eight.
inline constexpr int kPaddedRows = kStripRows + 8;
/// Among this many rows, enough need any one group of centres to fill a strip.
inline constexpr int kBlockRows = 4 * kStripRows;
/// A strip's products with this many centres stay in the first two caches.
inline constexpr int kChunkCentres = 256;

inline int64_t block_rows_for(const CentreGroups& groups) {
  return groups.count > 0 ? kBlockRows : kStripRows;
}

/// One row's way through the centres.
class Pursuit {
 public:
  Pursuit() {}  // NOLINT(modernize-use-equals-default): a default one misses the target's flags

  void start(const PointTerms& terms, int64_t width, float upper, std::span<Lead> room) {
    scorer_ = Scorer::of(terms, width);
    bar_ = first_bar(terms, upper);
    least_ = floor_ = kFloatInfinity;
    room_ = room;
    lead_count_ = 0;
  }

  /// Centres that it will not meet score at least this.
  void pass_over(float score) { floor_ = std::min(floor_, score); }

  float bar() const { return bar_; }
  bool is_full() const { return lead_count_ == std::ssize(room_); }
  Field field() const { return {room_.data(), 1, lead_count_, floor_}; }

  /// Takes the biased products with `count` centres, in whole vectors, from seat `first` on.
  /// Returns their least score.
  HWY_INLINE float meet(const int32_t* products, int32_t bias, const float* biases,
                        const float* scales, const uint32_t* members, int first, int count) {
    alignas(64) float scores[kChunkCentres];
    FloatVector lowest = hn::Set(Floats(), kFloatInfinity);
    for (int i = 0; i < count; i += kFloatLanes) {
      const auto product = hn::Sub(hn::Load(Ints(), products + i), hn::Set(Ints(), bias));
      const FloatVector scaled =
          hn::MulAdd(hn::ConvertTo(Floats(), product), hn::LoadU(Floats(), scales + first + i),
                     hn::Set(Floats(), scorer_.offset));
      const FloatVector score = hn::MulAdd(scaled, hn::Set(Floats(), scorer_.factor),
                                           hn::LoadU(Floats(), biases + first + i));
      hn::Store(score, Floats(), scores + i);
      lowest = hn::Min(lowest, score);
    }
    const float least = std::max(hn::GetLane(hn::MinOfLanes(Floats(), lowest)), 0.0F);
    if (least >= bar_) {
      pass_over(least);
      return least;
    }
    bar_ = std::min(bar_, scorer_.bar_over(least));
    if (least_ >= bar_) {
      floor_ = std::min(floor_, least_);
      lead_count_ = 0;
    }
    least_ = std::min(least_, least);
    collect(scores, members, first, count);
    return least;
  }

 private:
  /// Which vector holds a lead cannot be foreseen, so they are marked first, with no branch.
  HWY_INLINE void collect(const float* scores, const uint32_t* members, int first, int count) {
    constexpr int kWordBits = 64;
    const FloatVector bar = hn::Set(Floats(), bar_);
    FloatVector others = hn::Set(Floats(), floor_);
    uint64_t marks[kChunkCentres / kWordBits] = {};
    unsigned marked_words = 0;
    for (int start = 0; start < count; start += kWordBits) {
      uint64_t word = 0;
      for (int i = 0; i < std::min(kWordBits, count - start); i += kFloatLanes) {
        const FloatVector score = hn::Load(Floats(), scores + start + i);
        const auto is_lead = hn::Lt(score, bar);
        others = hn::IfThenElse(is_lead, others, hn::Min(others, score));
        uint16_t bits = 0;
        hn::StoreMaskBits(Floats(), is_lead, reinterpret_cast<uint8_t*>(&bits));
        word |= uint64_t{bits} << i;
      }
      marks[start / kWordBits] = word;
      marked_words |= (word != 0 ? 1U : 0U) << (start / kWordBits);
    }
    floor_ = hn::GetLane(hn::MinOfLanes(Floats(), others));
    while (marked_words != 0) {
      const int word = __builtin_ctz(marked_words);
      const int i = word * kWordBits + __builtin_ctzll(marks[word]);
      marks[word] &= marks[word] - 1;
      marked_words &= marked_words - (marks[word] == 0 ? 1 : 0);
      if (lead_count_ < std::ssize(room_)) {
        const uint32_t centre = members != nullptr ? members[first + i] : first + i;
        room_[lead_count_++] = {scores[i], centre, 1, kFloatInfinity};
      } else {
        floor_ = std::min(floor_, scores[i]);
      }
    }
  }

  Scorer scorer_{};
  float bar_ = 0;
  float least_ = 0;
  float floor_ = 0;
  std::span<Lead> room_;
  int lead_count_ = 0;
};

template <class Value>
class BlockSieve {
 public:
  BlockSieve(const Assignment& assignment, const Int8Kernel& kernel, int64_t problem)
      : assignment_(assignment),
        kernel_(kernel),
        problem_(problem),
        code_bytes_(round_up(assignment.rows.values.width, kernel.code_padding)),
        centre_count_(round_up(assignment.centres.live_in(problem), kernel.panel_rows)),
        groups_(assignment.groups),
        block_rows_(block_rows_for(groups_)),
        // Past this many leads, the search engine's float32 tiles are quicker than measuring.
        most_leads_(std::min(48 + centre_count_ / 4, centre_count_ + 1)),
        leads_(std::make_unique_for_overwrite<Lead[]>(block_rows_ * most_leads_)),
        referee_(assignment, problem),
        codes_(divide_up(kPaddedRows * code_bytes_, kLine)) {
    const Scoring* scorings = assignment.centres.scorings + assignment.centres.place(problem, 0);
    biases_.resize(centre_count_);
    scales_.resize(centre_count_);
    for (int64_t centre = 0; centre < centre_count_; ++centre) {
      biases_[centre] = scorings[centre].bias;
      scales_[centre] = scorings[centre].scale;
    }
  }

  void run(int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += block_rows_) {
      const auto count = static_cast<int>(std::min<int64_t>(block_rows_, end - first));
      start(first, count);
      coming_ = {first + count, std::min<int64_t>(block_rows_, end - first - count)};
      if (groups_.count == 0) meet(std::span(taken_).first(count), 0, centre_count_);
      for (int64_t group = 0; group < groups_.count; ++group) meet_group(group, count);
      settle(count);
    }
  }

 private:
  static constexpr int64_t kLine = sizeof(CacheLine);

  int8_t* codes() { return reinterpret_cast<int8_t*>(codes_.data()); }

  const PointTerms& terms_of(int64_t row) const {
    return assignment_.rows.terms[assignment_.rows.place(problem_, row)];
  }

  const int8_t* code_of(int64_t row) const {
    return assignment_.rows.codes + assignment_.rows.place(problem_, row) * code_bytes_;
  }

  void start(int64_t first, int count) {
    for (int i = 0; i < count; ++i) {
      const int64_t row = rows_[i] = assignment_.row_at(problem_, first + i);
      const float upper = assignment_.gaps[assignment_.rows.number(problem_, row)].upper;
      pursuits_[i].start(terms_of(row), assignment_.rows.values.width, upper,
                         {&leads_[i * most_leads_], static_cast<std::size_t>(most_leads_)});
      taken_[i] = i;
      if (groups_.count > 0) choose_groups(i, upper);
    }
  }

  HWY_INLINE void choose_groups(int i, float upper) {
    const float* marks = groups_.marks + rows_[i] * groups_.count;
    alignas(64) float lowers[CentreGroups::kMost];
    std::ranges::fill(lowers, kFloatInfinity);
    for (int64_t group = 0; group < groups_.count; ++group)
      lowers[group] = CentreGroups::lower_of(marks[group], groups_.travels[group]);
    uint32_t far = 0;
    FloatVector least = hn::Set(Floats(), kFloatInfinity);
    for (int64_t group = 0; group < groups_.count; group += kFloatLanes) {
      const FloatVector lower = hn::Load(Floats(), lowers + group);
      const auto is_far = hn::Lt(hn::Set(Floats(), upper * kUp), lower);
      least = hn::IfThenElse(is_far, hn::Min(least, lower), least);
      uint16_t bits = 0;
      hn::StoreMaskBits(Floats(), is_far, reinterpret_cast<uint8_t*>(&bits));
      far |= uint32_t{bits} << group;
    }
    needs_[i] = ~far;
    const float nearest = hn::GetLane(hn::MinOfLanes(Floats(), least));
    if (nearest < kFloatInfinity) pursuits_[i].pass_over(score_within(terms_of(rows_[i]), nearest));
  }

  void meet_group(int64_t group, int count) {
    int needing = 0;
    for (int i = 0; i < count; ++i) {
      taken_[needing] = i;
      needing += static_cast<int>(needs_[i] >> group & 1U);
    }
    const int64_t first = group * groups_.size;
    for (int done = 0; done < needing; done += kStripRows) {
      const auto strip = std::span(taken_).subspan(done, std::min(kStripRows, needing - done));
      meet(strip, first, std::min(first + groups_.size, centre_count_));
      for (std::size_t nth = 0; nth < strip.size(); ++nth) {
        const int64_t row = rows_[strip[nth]];
        groups_.marks[row * groups_.count + group] =
            CentreGroups::mark_of(least_gap(terms_of(row), leasts_[nth]), groups_.travels[group]);
      }
    }
  }

  /// Takes some rows of the block through a run of seats, and leaves their least scores.
  void meet(std::span<const int> strip, int64_t first_seat, int64_t end_seat) {
    const auto count = static_cast<int>(strip.size());
    for (int nth = 0; nth < count; ++nth)
      std::copy_n(code_of(rows_[strip[nth]]), code_bytes_, codes() + nth * code_bytes_);
    std::fill_n(leasts_.begin(), count, kFloatInfinity);
    const Points& centres = assignment_.centres;
    for (int64_t seat = first_seat; seat < end_seat; seat += kChunkCentres) {
      const auto chunk = static_cast<int>(std::min<int64_t>(kChunkCentres, end_seat - seat));
      kernel_.store_products({centres.codes + centres.place(problem_, seat) * code_bytes_, chunk,
                              codes(), static_cast<int>(round_up(count, kernel_.query_padding)),
                              static_cast<int>(code_bytes_ / kWordBytes), products_});
      for (int nth = 0; nth < count; ++nth) {
        if (coming_.count > 0) prefetch_coming();
        const float least = pursuits_[strip[nth]].meet(
            products_ + int64_t{nth} * chunk,
            kernel_.row_bias * terms_of(rows_[strip[nth]]).code_sum, biases_.data(), scales_.data(),
            groups_.members, static_cast<int>(seat), chunk);
        leasts_[nth] = std::min(leasts_[nth], least);
      }
    }
  }

  HWY_INLINE void prefetch_coming() {
    const int8_t* code = code_of(assignment_.row_at(problem_, coming_.first));
    for (int64_t offset = 0; offset < code_bytes_; offset += kLine)
      __builtin_prefetch(code + offset, 0, 2);
    coming_ = {coming_.first + 1, coming_.count - 1};
  }

  void settle(int count) {
    constexpr int kAhead = 2;  // rows on their way from memory
    const PointTerms* centres = assignment_.centres.terms + assignment_.centres.place(problem_, 0);
    std::array<int, kBlockRows> open{};
    int open_count = 0;
    for (int i = 0; i < count; ++i) {
      float least = 0;
      const Verdict verdict = judge(pursuits_[i].field(), terms_of(rows_[i]), centres, least);
      assignment_.record(assignment_.rows.number(problem_, rows_[i]), verdict);
      if (HWY_UNLIKELY(pursuits_[i].is_full()) && !verdict.gaps.is_decided()) {
        assignment_.leave_undecided(problem_, rows_[i], add_to);
        continue;
      }
      open[open_count] = i;
      open_count += verdict.gaps.is_decided() ? 0 : 1;
    }
    for (int nth = -kAhead; nth < open_count; ++nth) {
      if (nth + kAhead < open_count) referee_.prefetch(rows_[open[nth + kAhead]]);
      if (nth < 0) continue;
      const int i = open[nth];
      referee_.measure_field(rows_[i], terms_of(rows_[i]), pursuits_[i].field(),
                             pursuits_[i].bar());
    }
  }

  alignas(64) int32_t products_[kPaddedRows * kChunkCentres];
  const Assignment& assignment_;
  const Int8Kernel& kernel_;
  int64_t problem_;
  int64_t code_bytes_;
  int64_t centre_count_;
  CentreGroups groups_;
  int64_t block_rows_;
  int64_t most_leads_;
  std::unique_ptr<Lead[]> leads_;
  Referee<Value> referee_;
  std::vector<CacheLine> codes_;  ///< of the strip
  std::vector<float> biases_;
  std::vector<float> scales_;
  std::array<int64_t, kBlockRows> rows_{};
  std::array<Pursuit, kBlockRows> pursuits_;
  std::array<uint32_t, kBlockRows> needs_{};  ///< a bit for each group
  std::array<int, kBlockRows> taken_{};
  std::array<float, kStripRows> leasts_{};
  RowSpan coming_;  ///< positions whose codes are yet to be asked for
};

template <class Value>
void sieve_rows(const Assignment& assignment, const Int8Kernel& kernel, int64_t problem,
                int64_t begin, int64_t end) {
  if (begin < end)
    std::make_unique<BlockSieve<Value>>(assignment, kernel, problem)->run(begin, end);
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::assign_by_sieve(const Assignment& assignment, const Stint& stint) {
  const Matrix& rows = assignment.rows.values;
  const auto kernel = NEARMOST_FOR_ROWS(target_.vectors, rows.dtype, sieve_rows);
  const auto terms =
      static_cast<double>(assignment.centres.padded_count() * (rows.width + kPairColumns));
  const int64_t block = HWY_NAMESPACE::block_rows_for(assignment.groups);
  parallel_rows(assignment, stint, block, 40 + terms / target_.sieve_rate * 1e9,
                [&](auto... part) { kernel(assignment, target_.int8_for(rows.width), part...); });
}

}  // namespace nearmost::cpu
#endif
