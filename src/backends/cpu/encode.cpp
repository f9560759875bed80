// survey and the encode primitives: from rows to int8 codes and the terms of their bounds.
#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/encode.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/norms-inl.hpp"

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

  float* values() { return values_.data(); }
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
  float query_scale(const RowSummary& summary, const Int8Kernel& kernel) const {
    // Rounding adds at most a half for each code of a chain.
    constexpr int kLargestChain = 128 - kChainWords;
    if (is_wild(summary)) return kLeastScale;
    return kernel.is_chained ? scale_for(chain_peak(), kLargestChain)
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
  float chain_peak() const {
    using Word = float __attribute__((vector_size(kWordBytes * sizeof(float)), aligned(4)));
    const auto* words = reinterpret_cast<const Word*>(values_.data());
    Word peaks{};
    for (int64_t first = 0; first * kWordBytes < width_; first += kChainWords) {
      Word above{};
      Word below{};
      for (int64_t word = first; word < first + kChainWords; ++word) {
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

template <class Value>
void survey_rows(const SegmentView& segment, const Survey& survey, int64_t begin, int64_t end) {
  const int64_t width = segment.rows.width;
  RowReader<Value> reader(segment.rows);
  PlacedRow placed(width);
  for (int64_t row = begin; row < end; ++row) {
    const Value* values = reader.read(row);
    if (row + 2 < end) reader.prefetch(row + 2);
    if (segment.weights != nullptr) {
      segment.weights[row] = unit_weight(product_of(values, values, width), values, width);
    }
    place(segment.frame, values, segment.weight(row), true, placed.values());
    const RowSummary summary = placed.summarise();
    survey.summaries[row] = summary;
    survey.keys[row] = sort_key(summary, placed.hash());
    if (is_wild(summary) && !all_within(values, width, kLargestDouble)) {
      lower_to(survey.status->first_bad_row, segment.first_row + row);
    }
  }
}

inline bool repeats_last_row(const SegmentView& segment, const Survey& survey, int64_t first) {
  if (!may_repeat(survey.keys, first, segment.rows.count)) return false;
  const auto bytes_of = [&](int64_t rank) {
    return segment.rows.slice(survey.order[rank], 1).data;
  };
  const int64_t bytes = segment.rows.width * size_of(segment.rows.dtype);
  for (int64_t rank = first; rank < first + kTileRows; ++rank) {
    if (std::memcmp(bytes_of(rank), bytes_of(first - 1), bytes) != 0) return false;
  }
  return true;
}

template <class Value>
void encode_tiles(const SegmentView& segment, const Survey& survey, TileOrder order,
                  const Int8Kernel& kernel, int64_t begin, int64_t end) {
  const Frame& frame = segment.frame;
  RowReader<Value> reader(segment.rows);
  PlacedRow placed(frame.width, kernel.code_padding);
  for (int64_t tile = begin; tile < end; ++tile) {
    const int64_t first = order.run_of(tile) * kTileRows;
    const int64_t count = std::min<int64_t>(kTileRows, segment.rows.count - first);
    const uint32_t* rows = survey.order + first;

    std::array<RowSummary, kTileRows> summaries{};
    float peak = 0;
    for (int64_t i = 0; i < count; ++i) {
      summaries[i] = survey.summaries[rows[i]];
      if (!is_wild(summaries[i])) peak = std::max(peak, summaries[i].peak);
    }
    const float scale = scale_for(peak, kLargestRowCode);

    Tile terms{kFloatInfinity, 0, 1 / scale, repeats_last_row(segment, survey, first) ? 1U : 0U};
    for (int64_t i = 0; i < kTileRows; ++i) {
      if (i + 2 < count) reader.prefetch(rows[i + 2]);
      if (i < count && !is_wild(summaries[i])) {
        place(frame, reader.read(rows[i]), segment.weight(rows[i]), true, placed.values());
      } else {
        placed.clear();
      }
      const Rounding rounding = placed.quantise(scale);
      const int64_t place = tile * kTileRows + i;
      placed.store(segment.codes, place, kernel.panel_rows, kernel.row_bias);
      const Slot slot =
          make_slot(summaries[i], rounding, scale, frame.width, i < count ? rows[i] : kNoRow);
      segment.slots[place] = slot;
      if (i >= count) continue;
      terms.base = std::min(terms.base, tile_base(frame.metric, slot));
      terms.slope = std::max(terms.slope, tile_slope(frame.metric, slot));
    }
    segment.tiles[tile] = terms;
  }
}

void encode_query_range(const Frame& frame, const Batch& batch, const Int8Kernel& kernel,
                        int64_t begin, int64_t end) {
  const int64_t width = frame.width;
  const bool centred = centres_queries(frame.metric);
  PlacedRow placed(width, kernel.code_padding);
  for (int64_t query = begin; query < end; ++query) {
    const double* values = batch.values + query * batch.padded_width;
    const double weight = is_euclidean(frame.metric)
                              ? 1
                              : unit_weight(product_of(values, values, width), values, width);
    const double offset = centred ? 0 : weight * product_of(values, frame.centre, width);
    place(frame, values, weight, centred, placed.values());
    const RowSummary summary = placed.summarise();
    if (is_wild(summary)) placed.clear();

    const float scale = placed.query_scale(summary, kernel);
    const Rounding rounding = placed.quantise(scale);
    batch.encoded[query] = make_query(summary, rounding, scale, width, weight, offset);
    if (batch.codes != nullptr) placed.store(batch.codes, query, kernel.panel_queries, 0);
    if (batch.placed != nullptr) {
      std::copy_n(placed.values(), batch.padded_width, batch.placed + query * batch.padded_width);
    }
  }
}

/// Centres are stored in panels, and rows each in one piece, so that any of them can be taken.
template <class Value>
void encode_places(const Points& points, const Int8Kernel& kernel, int64_t problem, int64_t begin,
                   int64_t end) {
  const Frame& frame = points.frames[problem];
  const int64_t width = frame.width;
  const bool are_centres = points.scorings != nullptr;
  const int64_t live = points.live_in(problem);
  RowReader<Value> reader(points.values);
  PlacedRow placed(width, kernel.code_padding);
  for (int64_t i = begin; i < (are_centres ? end : std::min(end, live)); ++i) {
    RowSummary summary{0, 0};
    if (i < live) {
      if (i + 2 < live) reader.prefetch(points.number(problem, i + 2));
      const Value* values = reader.read(points.number(problem, i));
      const double weight = is_euclidean(frame.metric)
                                ? 1
                                : inverse_norm(product_of(values, values, width), values, width);
      place(frame, values, weight, true, placed.values());
      summary = placed.summarise();
    }
    if (i >= live || is_wild(summary)) placed.clear();
    const float scale = are_centres
                            ? scale_for(is_wild(summary) ? 0 : summary.peak, kLargestRowCode)
                            : placed.query_scale(summary, kernel);
    const PointTerms terms = make_terms(summary, placed.quantise(scale), scale, frame);
    const int64_t place = points.place(problem, i);
    placed.store(points.codes, place, are_centres ? kernel.panel_rows : 1,
                 are_centres ? kernel.row_bias : 0);
    points.terms[place] = terms;
    if (are_centres) points.scorings[place] = scoring_of(terms, i < live);
  }
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::survey(const SegmentView& segment, const Survey& survey) {
  const auto kernel = NEARMOST_FOR_ROWS(target_.vectors, segment.rows.dtype, survey_rows);
  parallel(segment.rows.count, 20 + 0.4 * static_cast<double>(segment.rows.width),
           [&](int64_t begin, int64_t end) { kernel(segment, survey, begin, end); });
}

void CpuQueue::encode(const SegmentView& segment, const Survey& survey, TileOrder order) {
  const auto kernel = NEARMOST_FOR_ROWS(target_.vectors, segment.rows.dtype, encode_tiles);
  parallel(segment.tile_count, kTileRows * (40 + 0.5 * static_cast<double>(segment.rows.width)),
           [&](int64_t begin, int64_t end) {
             kernel(segment, survey, order, target_.int8_for(segment.rows.width), begin, end);
           });
}

void CpuQueue::encode_queries(const Frame& frame, const Batch& batch) {
  const auto kernel = NEARMOST_FOR_VECTORS(target_.vectors, encode_query_range);
  parallel(batch.queries.count, 40 + 0.5 * static_cast<double>(frame.width),
           [&](int64_t begin, int64_t end) {
             kernel(frame, batch, target_.int8_for(frame.width), begin, end);
           });
}

void CpuQueue::encode_points(const Points& points) {
  const auto kernel = NEARMOST_FOR_ROWS(target_.vectors, points.values.dtype, encode_places);
  parallel(points.place(points.problems, 0), 30 + 0.5 * static_cast<double>(points.values.width),
           [&](int64_t begin, int64_t end) {
             if (points.placed != nullptr) {
               for (int64_t place = begin; place < end; ++place) place_centre(points, place);
               return;
             }
             by_problem(begin, end, points.padded_count(), [&](auto... part) {
               kernel(points, target_.int8_for(points.values.width), part...);
             });
           });
}

}  // namespace nearmost::cpu
#endif
