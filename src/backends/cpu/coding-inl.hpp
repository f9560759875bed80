// From placed rows to codes: of one row, of a tile and of a query. Included once per Highway
// target.
#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include "backends/batch.hpp"
#include "backends/cpu/int8/kernel.hpp"

#if defined(NEARMOST_CPU_CODING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARMOST_CPU_CODING_INL
#undef NEARMOST_CPU_CODING_INL
#else
#define NEARMOST_CPU_CODING_INL
#endif

#include <hwy/highway.h>

#include "backends/cpu/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

/// One placed row, on its way to a code.
class PlacedRow {
 public:
  explicit PlacedRow(int64_t width, int64_t code_padding = kWordBytes)
      : width_(width),
        words_(round_up(width, code_padding) / kWordBytes),
        values_(round_up(width, kColumnPadding)),
        code_(round_up(std::ssize(values_), code_padding)) {}

  int64_t width() const { return width_; }
  float* values() { return values_.data(); }
  void assign(const float* values) { std::copy_n(values, width_, values_.begin()); }
  void clear() { std::ranges::fill(values_, 0.0F); }

  RowSummary summarise() const {
    FloatVector squares = hn::Zero(Floats());
    FloatVector peak = squares;
    for (int64_t column = 0; column < width_; column += kFloatLanes) {
      const FloatVector value = hn::LoadU(Floats(), &values_[column]);
      squares = hn::MulAdd(value, value, squares);
      peak = hn::Max(peak, hn::Abs(value));
    }
    return {sum_of(squares), hn::GetLane(hn::MaxOfLanes(Floats(), peak))};
  }

  uint32_t hash() const {
    const hn::RebindToUnsigned<Floats> words;
    auto state = hn::Iota(words, 1);
    for (int64_t column = 0; column < width_; column += kFloatLanes) {
      const auto bits = hn::BitCast(words, hn::LoadU(Floats(), &values_[column]));
      state = hn::Add(hn::RotateRight<7>(state), bits);
    }
    const auto by_lane =
        hn::Or(hn::Mul(hn::Iota(words, 1), hn::Set(words, kHashFactor)), hn::Set(words, 1));
    // The shifts keep the sum, which some targets take in signed lanes, from overflowing.
    return sum_of(hn::ShiftRight<5>(hn::Mul(hn::Xor(state, hn::ShiftRight<16>(state)), by_lane)))
           << 5U;
  }

  /// The finest that the kernel allows on the queries' side.
  float query_scale(const RowSummary& summary, const Int8Kernel& kernel, int chain) const {
    if (is_wild(summary)) return kLeastScale;
    // Rounding adds at most a half for each code of a chain.
    return kernel.is_chained ? scale_for(chain_peak(chain), 128 - chain)
                             : scale_for(summary.peak, kLargestRowCode);
  }

  /// Every other code is negated, on both sides alike, so that smooth rows cancel within a chain.
  Rounding quantise(float scale) {
    const Floats floats;
    const hn::RebindToSigned<Floats> ints;
    const hn::Rebind<int8_t, Floats> bytes;
    const FloatVector step = hn::OddEven(hn::Set(floats, -scale), hn::Set(floats, scale));
    const FloatVector inverse = hn::Div(hn::Set(floats, 1), step);
    const FloatVector largest = hn::Set(floats, kLargestRowCode);
    FloatVector residuals = hn::Zero(floats);
    auto squares = hn::Zero(ints);
    auto sums = squares;
    int8_t* codes = code_.data();
    const float* values = values_.data();
    for (int64_t column = 0, end = round_up(width_, kWordBytes); column < end;
         column += kFloatLanes) {
      const FloatVector value = hn::LoadU(floats, values + column);
      const auto code =
          hn::NearestInt(hn::Min(hn::Max(hn::Mul(value, inverse), hn::Neg(largest)), largest));
      const FloatVector residual = hn::NegMulAdd(hn::ConvertTo(floats, code), step, value);
      residuals = hn::MulAdd(residual, residual, residuals);
      squares = hn::Add(squares, hn::Mul(code, code));
      sums = hn::Add(sums, code);
      hn::StoreU(hn::DemoteTo(bytes, code), bytes, codes + column);
    }
    return {sum_of(residuals), sum_of(squares), sum_of(sums)};
  }

  /// Writes the code as line `line` of an array of panels. Flipping a byte's top bit adds 128.
  void store(int8_t* panels, int64_t line, int64_t panel_lines, int bias) const {
    const int64_t words = words_;
    int8_t* to =
        panels + (line / panel_lines * panel_lines * words + line % panel_lines) * kWordBytes;
    const int8_t* from = code_.data();
    if (panel_lines == 1 && bias == 0) return void(std::memcpy(to, from, words * kWordBytes));
    for (int64_t word = 0; word < words; ++word) {
      uint32_t codes = 0;
      std::memcpy(&codes, from + word * kWordBytes, kWordBytes);
      codes ^= 0x01010101U * bias;
      std::memcpy(to + word * panel_lines * kWordBytes, &codes, kWordBytes);
    }
  }

 private:
  /// The greatest total of a chain's values whose codes have one sign.
  float chain_peak(int chain) const {
    using Word = float __attribute__((vector_size(kWordBytes * sizeof(float)), aligned(4)));
    const auto* words = reinterpret_cast<const Word*>(values_.data());
    Word peaks{};
    for (int64_t first = 0; first * kWordBytes < width_; first += chain) {
      Word above{};
      Word below{};
      for (int64_t word = first; word < first + chain; ++word) {
        above += words[word] > 0 ? words[word] : 0;
        below -= words[word] < 0 ? words[word] : 0;
      }
      const Word totals = above + Word{below[1], below[0], below[3], below[2]};
      peaks = totals > peaks ? totals : peaks;
    }
    return std::max({peaks[0], peaks[1], peaks[2], peaks[3]});
  }

  int64_t width_;
  int64_t words_;
  std::vector<float> values_;
  std::vector<int8_t> code_;
};

/// Writes a tile's codes, slots and terms, row by row.
class TileWriter {
 public:
  /// `summaries` are of the rows that it will hold.
  TileWriter(const SegmentView& segment, const Int8Kernel& kernel, int64_t tile,
             std::span<const RowSummary> summaries, uint32_t copies_before)
      : segment_(segment), kernel_(kernel), place_(tile * kTileRows), terms_(segment.tiles[tile]) {
    float peak = 0;
    for (const RowSummary& summary : summaries) {
      if (!is_wild(summary)) peak = std::max(peak, summary.peak);
    }
    scale_ = scale_for(peak, kLargestRowCode);
    terms_ = {kFloatInfinity, 0, 1 / scale_, copies_before};
  }

  /// `placed` is clear for a wild row or for none, and else within `error` of what it stands for.
  void add(PlacedRow& placed, const RowSummary& summary, uint32_t row, float error = 0) {
    Slot slot = make_slot(summary, placed.quantise(scale_), scale_, segment_.rows.width, row);
    slot.radius += error;
    placed.store(segment_.codes, place_, kernel_.panel_rows, kernel_.row_bias);
    segment_.slots[place_++] = slot;
    if (row == kNoRow) return;
    terms_.base = std::min(terms_.base, tile_base(segment_.frame.metric, slot));
    terms_.slope = std::max(terms_.slope, tile_slope(segment_.frame.metric, slot));
  }

 private:
  const SegmentView& segment_;
  const Int8Kernel& kernel_;
  int64_t place_;
  Tile& terms_;
  float scale_ = 0;
};

/// Writes a query's terms, and its code if the batch has codes. A wild one is cleared.
inline void code_query(PlacedRow& placed, double weight, double offset, const Int8Kernel& kernel,
                       const Batch& batch, int64_t query) {
  const RowSummary summary = placed.summarise();
  if (is_wild(summary)) placed.clear();
  const float scale = placed.query_scale(summary, kernel, kTileChain);
  batch.encoded[query] =
      make_query(summary, placed.quantise(scale), scale, placed.width(), weight, offset);
  if (batch.codes != nullptr) placed.store(batch.codes, query, kernel.panel_queries, 0);
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
