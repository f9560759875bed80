// survey and the encode primitives: from rows to int8 codes and the terms of their bounds.
#include "backends/portable/tile.hpp"

namespace nearmost::portable {
namespace {

/// One row in the hands of a crew. Every member gets each result.
template <class T>
struct CrewRow {
  Frame frame;
  const T* values;
  Crew crew;
  double weight = 1;
  bool centred = true;

  template <class Other>
  double product_with(Other other) const {
    double sum = 0;
    for_each_quad(values, frame.width, crew, [&](int64_t column, const Quad<T>& quad) {
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        const double value = value_of(quad.values[i]);
        sum += value * other(column + i, value);
      }
    });
    return crew.sum(sum);
  }

  double squares() const {
    return product_with([](int64_t /*column*/, double value) { return value; });
  }

  template <class Visit>
  void for_each_placed(Visit visit) const {
    for_each_quad(values, frame.width, crew, [&](int64_t column, const Quad<T>& quad) {
      visit(column, place<float>(quad, weight, centred ? frame.centre : nullptr, column,
                                 centred ? frame.unit : 1));
    });
  }

  RowSummary summarise(uint32_t& hash) const {
    float squares = 0;
    float peak = 0;
    uint32_t state = 0;
    for_each_placed([&](int64_t /*column*/, const Quad<float>& placed) {
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {  // NOLINT(modernize-loop-convert): kernels have none
        squares += placed.values[i] * placed.values[i];
        peak = std::fmax(peak, fabsf(placed.values[i]));
        state = (state >> 7U | state << 25U) + from_bits<uint32_t>(placed.values[i]);
      }
    });
    hash = crew.sum((state ^ state >> 16U) * ((crew.member() + 1) * kHashFactor | 1U));
    return {crew.sum(squares), crew.most(peak)};
  }

  /// Writes whichever of the code and the float32 copy has a place to go; zeros if `is_blank`.
  Rounding quantise(float scale, bool is_blank, Chunk* code, float* copy) const {
    const float inverse = 1 / scale;
    Rounding rounding{0, 0, 0};
    for_each_placed([&](int64_t column, const Quad<float>& found) {
      const Quad<float> placed = is_blank ? Quad<float>{} : found;
      uint32_t word = 0;
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        const int level = NodeCodes::code_of(placed.values[i] * inverse);
        const float residual = placed.values[i] - scale * static_cast<float>(level);
        rounding.squared_residual += residual * residual;
        rounding.squared_code += level * level;
        word |= (level & 0xFFU) << (8 * i);
      }
      if (code != nullptr)
        code[column / kChunkBytes * kTileRows].values[column % kChunkBytes / kQuad] = word;
      if (copy != nullptr) *reinterpret_cast<Quad<float>*>(copy + column) = placed;
    });
    return {crew.sum(rounding.squared_residual), crew.sum(rounding.squared_code), 0};
  }
};

float scale_of(const RowSummary& summary) {
  return scale_for(is_wild(summary) ? 0 : summary.peak, kLargestRowCode);
}

NEARMOST_KERNEL void survey_rows(const SegmentView& segment, const Survey& survey, int crew_size,
                                 bool is_weighted) {
  const Crew crew(known(crew_size));
  const int64_t number = crew.number();
  if (number >= segment.rows.count) return;
  with_stored_type(known(segment.rows.dtype), [&](auto element) {
    using T = decltype(element);
    CrewRow<T> row{segment.frame, segment.rows.row<T>(number), crew};
    if (known(is_weighted)) row.weight = unit_weight(row.squares(), row.values, segment.rows.width);
    uint32_t hash = 0;
    const RowSummary summary = row.summarise(hash);
    if (!crew.leads()) return;
    if (is_weighted) segment.weights[number] = row.weight;
    survey.summaries[number] = summary;
    survey.keys[number] = sort_key(summary, hash);
    if (is_wild(summary) && !all_within(row.values, segment.rows.width, kLargestDouble))
      lower_wide_to(survey.status->first_bad_row, segment.first_row + number);
  });
}

// A segment is encoded in three steps, of which only the second needs both the rows and the codes.
// Those can take nearly all the buffers that a kernel may have.

/// A group takes a tile, and leaves in each slot its row, that row's squared norm, and the scale.
NEARMOST_KERNEL void fill_slots(const SegmentView& segment, const Survey& survey, TileOrder order) {
  const int64_t rank = order.run_of(group_number()) * kTileRows + thread_in_group();
  const uint32_t row = rank < segment.rows.count ? survey.order[rank] : kNoRow;
  const RowSummary summary = row != kNoRow ? survey.summaries[row] : RowSummary{0, 0};
  segment.slots[thread_number()] = {summary.squared_norm, 0,
                                    Crew(kTileRows).most(scale_of(summary)), row};
}

NEARMOST_KERNEL void encode_slots(const SegmentView& segment, int crew_size) {
  const Crew crew(known(crew_size));
  const Slot slot = segment.slots[crew.number()];
  const RowSummary summary{slot.squared_norm, 0};
  const uint32_t number = slot.row != kNoRow ? slot.row : 0;
  with_stored_type(known(segment.rows.dtype), [&](auto element) {
    using T = decltype(element);
    const CrewRow<T> row{segment.frame, segment.rows.row<T>(number), crew, segment.weight(number)};
    const Rounding rounding =
        row.quantise(slot.scale, slot.row == kNoRow || is_wild(summary),
                     code_at(segment.codes, crew.number(), segment.rows.width), nullptr);
    if (crew.leads()) {
      segment.slots[crew.number()] =
          make_slot(summary, rounding, slot.scale, segment.rows.width, slot.row);
    }
  });
}

template <class T>
bool are_equal(const T* a, const T* b, int64_t width) {
  bool is_equal = true;
  for_each_quad(a, width, Crew(1), [&](int64_t column, const Quad<T>& first) {
    const Quad<T> second = load_quad(b, column, width, false);
#pragma unroll
    for (int i = 0; i < kQuad; ++i)
      is_equal &= value_of(first.values[i]) == value_of(second.values[i]);
  });
  return is_equal;
}

NEARMOST_KERNEL void write_tiles(const SegmentView& segment, const Survey& survey,
                                 TileOrder order) {
  const Crew crew(kTileRows);
  const Matrix& rows = segment.rows;
  const Slot slot = segment.slots[thread_number()];
  const int64_t first = order.run_of(group_number()) * kTileRows;
  const bool repeats = with_stored_type(known(rows.dtype), [&](auto element) {
    using T = decltype(element);
    return may_repeat(survey.keys, first, rows.count) &&
           are_equal(rows.row<T>(slot.row), rows.row<T>(survey.order[first - 1]), rows.width);
  });
  const Metric metric = segment.frame.metric;
  const Tile tile{crew.least(slot.row != kNoRow ? tile_base(metric, slot) : kFloatInfinity),
                  crew.most(slot.row != kNoRow ? tile_slope(metric, slot) : 0), 1 / slot.scale,
                  crew.least(repeats ? 1U : 0U)};
  if (crew.leads()) segment.tiles[group_number()] = tile;
}

NEARMOST_KERNEL void encode_query_rows(const Frame& frame, const Batch& batch, int crew_size) {
  const Crew crew(known(crew_size));
  const int64_t query = crew.number();
  if (query >= batch.queries.count) return;
  known(frame.metric);
  CrewRow<double> row{frame, batch.values + query * batch.padded_width, crew, 1,
                      centres_queries(frame.metric)};
  if (!is_euclidean(frame.metric)) row.weight = unit_weight(row.squares(), row.values, frame.width);
  const auto centre = [&](int64_t column, double /*value*/) { return frame.centre[column]; };
  const double offset = row.centred ? 0 : row.weight * row.product_with(centre);
  uint32_t hash = 0;
  const RowSummary summary = row.summarise(hash);
  const float scale = scale_of(summary);
  const Rounding rounding =
      row.quantise(scale, is_wild(summary),
                   batch.codes != nullptr ? code_at(batch.codes, query, frame.width) : nullptr,
                   batch.placed != nullptr ? batch.placed + query * batch.padded_width : nullptr);
  if (crew.leads())
    batch.encoded[query] = make_query(summary, rounding, scale, frame.width, row.weight, offset);
}

/// The lines that fill up a last tile keep whatever their codes held: their scores are infinite.
NEARMOST_KERNEL void encode_places(const Points& points, int crew_size) {
  loaded_pointers_lie_with(points.frame_centres);
  const Crew crew(known(crew_size));
  const int64_t place = crew.number();
  const int64_t problem = place / points.padded_count();
  const int64_t i = place - problem * points.padded_count();
  const bool is_live = i < points.live_in(problem);
  const Frame frame = points.frames[problem];
  with_stored_type(known(points.values.dtype), [&](auto element) {
    using T = decltype(element);
    CrewRow<T> row{frame, points.values.row<T>(points.number(problem, is_live ? i : 0)), crew};
    row.frame.width = is_live ? frame.width : 0;
    if (frame.metric == Metric::cosine)
      row.weight = inverse_norm(row.squares(), row.values, row.frame.width);
    uint32_t hash = 0;
    const RowSummary summary = row.summarise(hash);
    const Rounding rounding = row.quantise(scale_of(summary), is_wild(summary),
                                           code_at(points.codes, place, frame.width), nullptr);
    if (!crew.leads()) return;
    const PointTerms terms = make_terms(summary, rounding, scale_of(summary), frame);
    points.terms[place] = terms;
    if (points.scorings != nullptr) points.scorings[place] = scoring_of(terms, is_live);
  });
}

NEARMOST_KERNEL void place_centres(const Points& centres) {
  loaded_pointers_lie_with(centres.frame_centres);
  known(centres.values.dtype);
  place_centre(centres, thread_number());
}

}  // namespace

static_assert(kTileRows % kUsualThreads == 0,
              "whole tiles are launched with no check of their end");

void PortableQueue::survey(const SegmentView& segment, const Survey& survey) {
  const Matrix& rows = segment.rows;
  const int crew = crew_for(rows.width);
  launch(KERNEL(survey_rows), threads_for(rows.count, crew).over(rows.count, rows.width), segment,
         survey, crew, segment.weights != nullptr);
}

void PortableQueue::encode(const SegmentView& segment, const Survey& survey, TileOrder order) {
  const Matrix& rows = segment.rows;
  const int crew = crew_for(rows.width);
  launch(KERNEL(fill_slots), {segment.tile_count, kTileRows}, segment, survey, order);
  launch(KERNEL(encode_slots),
         threads_for(segment.tile_count * kTileRows, crew).over(rows.count, rows.width), segment,
         crew);
  launch(KERNEL(write_tiles), {segment.tile_count, kTileRows}, segment, survey, order);
}

void PortableQueue::encode_queries(const Frame& frame, const Batch& batch) {
  const int crew = crew_for(frame.width);
  launch(KERNEL(encode_query_rows), threads_for(batch.queries.count, crew), frame, batch, crew);
}

void PortableQueue::encode_points(const Points& points) {
  const int64_t places = points.place(points.problems, 0);
  if (points.placed != nullptr) return launch(KERNEL(place_centres), threads_for(places), points);
  const int crew = crew_for(points.values.width);
  launch(KERNEL(encode_places), threads_for(places, crew).over(places, points.values.width), points,
         crew);
}

}  // namespace nearmost::portable
