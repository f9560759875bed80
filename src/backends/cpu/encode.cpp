// survey and the encode primitives: from rows to int8 codes and the terms of their bounds.
#include <algorithm>
#include <array>
#include <cstring>

#include "backends/cpu/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/encode.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/coding-inl.hpp"
#include "backends/cpu/norms-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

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
    for (int64_t i = 0; i < count; ++i) summaries[i] = survey.summaries[rows[i]];
    TileWriter writer(segment, kernel, tile, summaries,
                      repeats_last_row(segment, survey, first) ? 1 : 0);
    for (int64_t i = 0; i < kTileRows; ++i) {
      if (i + 2 < count) reader.prefetch(rows[i + 2]);
      if (i < count && !is_wild(summaries[i])) {
        place(frame, reader.read(rows[i]), segment.weight(rows[i]), true, placed.values());
      } else {
        placed.clear();
      }
      writer.add(placed, summaries[i], i < count ? rows[i] : kNoRow);
    }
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
    code_query(placed, weight, offset, kernel, batch, query);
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
                            : placed.query_scale(summary, kernel, kProductChain);
    const PointTerms terms = make_terms(summary, placed.quantise(scale), scale, frame);
    const int64_t place = points.place(problem, i);
    const int64_t seat = points.seats != nullptr ? points.seats[place] : place;
    placed.store(points.codes, seat, are_centres ? kernel.panel_rows : 1,
                 are_centres ? kernel.row_bias : 0);
    points.terms[place] = terms;
    if (are_centres) points.scorings[seat] = scoring_of(terms, i < live);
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
