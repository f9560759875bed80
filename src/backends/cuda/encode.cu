// survey and the encode primitives: from rows to int8 codes and the terms of their bounds.
#include "backends/cuda/codes.cuh"
#include "backends/cuda/crew.cuh"
#include "backends/cuda/rows.cuh"

namespace nearmost::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kTeams = kThreads / kTeamLanes;

/// One row in the hands of a team. Every lane gets each result.
template <class T>
struct TeamRow {
  const Frame& frame;
  const T* values;
  double weight = 1;
  bool centred = true;

  template <class Other>
  __device__ double product_with(Other other) const {
    double sum = 0;
    for_each_quad(values, frame.width, [&](int64_t column, const Quad<T>& quad) {
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        const double value = value_of(quad.values[i]);
        sum += value * other(column + i, value);
      }
    });
    return team_sum(sum);
  }

  __device__ double squares() const {
    return product_with([](int64_t /*column*/, double value) { return value; });
  }

  __device__ void scale_to_unit() { weight = unit_weight(squares(), values, frame.width); }

  template <class Visit>
  __device__ void for_each_placed(Visit visit) const {
    for_each_quad(values, frame.width, [&](int64_t column, const Quad<T>& quad) {
      visit(column, place<float>(quad, weight, centred ? frame.centre : nullptr, column,
                                 centred ? frame.unit : 1));
    });
  }

  __device__ RowSummary summarise(uint32_t& hash) const {
    float squares = 0;
    float peak = 0;
    uint32_t state = 0;
    for_each_placed([&](int64_t /*column*/, const Quad<float>& placed) {
#pragma unroll
      for (const float value : placed.values) {
        squares += value * value;
        peak = fmaxf(peak, fabsf(value));
        state = __funnelshift_r(state, state, 7) + __float_as_uint(value);
      }
    });
    hash = team_sum((state ^ state >> 16U) * ((team_lane() + 1) * kHashFactor | 1U));
    return {team_sum(squares), team_reduce(peak, [](float a, float b) { return fmaxf(a, b); })};
  }

  /// Writes whichever of the code and the float32 copy has a place to go; zeros if `is_blank`.
  __device__ Rounding quantise(float scale, bool is_blank, int8_t* tile, int line,
                               float* copy) const {
    constexpr float kLargest = kLargestRowCode;
    // Adding this rounds to an integer, and leaves that integer in the sum's low byte.
    constexpr float kRounder = 0x1.8p23F;
    const float inverse = 1 / scale;
    Rounding rounding{0, 0, 0};
    for_each_placed([&](int64_t column, Quad<float> placed) {
      if (is_blank) placed = {};
      uint32_t word = 0;
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        const float value = placed.values[i];
        const float shifted =
            __fadd_rn(fminf(fmaxf(value * inverse, -kLargest), kLargest), kRounder);
        const float residual = fmaf(-scale, __fsub_rn(shifted, kRounder), value);
        rounding.squared_residual += residual * residual;
        word |= (__float_as_uint(shifted) & 0xFFU) << (8 * i);
      }
      rounding.squared_code =
          __dp4a(static_cast<int>(word), static_cast<int>(word), rounding.squared_code);
      if (tile != nullptr) *reinterpret_cast<uint32_t*>(tile + code_offset(line, column)) = word;
      if (copy != nullptr) *reinterpret_cast<Quad<float>*>(copy + column) = placed;
    });
    return {team_sum(rounding.squared_residual), team_sum(rounding.squared_code), 0};
  }
};

template <class T>
__global__ void __launch_bounds__(kThreads) survey_rows(const SegmentView segment, Survey survey) {
  const int64_t number = int64_t{blockIdx.x} * kTeams + team_in_block();
  if (number >= segment.rows.count) return;
  TeamRow<T> row{segment.frame, segment.rows.row<T>(number)};
  if (segment.weights != nullptr) row.scale_to_unit();
  uint32_t hash = 0;
  const RowSummary summary = row.summarise(hash);
  if (team_lane() != 0) return;
  if (segment.weights != nullptr) segment.weights[number] = row.weight;
  survey.summaries[number] = summary;
  survey.keys[number] = sort_key(summary, hash);
  if (is_wild(summary) && !all_within(row.values, segment.rows.width, kLargestDouble)) {
    lower_to(survey.status->first_bad_row, segment.first_row + number);
  }
}

/// Every thread of the block gets the answer.
template <class T>
__device__ bool repeats_last_row(const Matrix& rows, const Survey& survey, int64_t first) {
  if (!may_repeat(survey.keys, first, rows.count)) return false;
  const T* last = rows.row<T>(survey.order[first - 1]);
  bool is_equal = true;
  for (int line = team_in_block(); line < kTileRows; line += kTeams) {
    const T* row = rows.row<T>(survey.order[first + line]);
    for (int64_t column = team_lane(); column < rows.width; column += kTeamLanes) {
      is_equal &= value_of(row[column]) == value_of(last[column]);
    }
  }
  return __syncthreads_and(is_equal) != 0;
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    encode_tiles(const SegmentView segment, Survey survey, TileOrder order) {
  const Frame& frame = segment.frame;
  const Crew block(kThreads);
  const int64_t tile = blockIdx.x;
  const int64_t first = order.run_of(tile) * kTileRows;
  const int64_t count = min(int64_t{kTileRows}, segment.rows.count - first);

  RowSummary own{0, 0};
  if (threadIdx.x < count) own = survey.summaries[survey.order[first + threadIdx.x]];
  const float scale = scale_for(block.most(is_wild(own) ? 0 : own.peak), kLargestRowCode);

  int8_t* codes = tile_codes(segment.codes, tile, steps_of(frame.width));
  float base = kFloatInfinity;
  float slope = 0;
  for (int line = team_in_block(); line < kTileRows; line += kTeams) {
    const bool is_filler = line >= count;
    const uint32_t number = survey.order[first + (is_filler ? 0 : line)];
    const RowSummary summary = survey.summaries[number];
    const TeamRow<T> row{frame, segment.rows.row<T>(number), segment.weight(number)};
    const Rounding rounding =
        row.quantise(scale, is_filler || is_wild(summary), codes, line, nullptr);
    const Slot slot = make_slot(summary, rounding, scale, frame.width, is_filler ? kNoRow : number);
    if (team_lane() == 0) segment.slots[tile * kTileRows + line] = slot;
    if (is_filler) continue;
    base = fminf(base, tile_base(frame.metric, slot));
    slope = fmaxf(slope, tile_slope(frame.metric, slot));
  }

  const Tile terms{-block.most(-base), block.most(slope), 1 / scale,
                   repeats_last_row<T>(segment.rows, survey, first) ? 1U : 0U};
  if (threadIdx.x == 0) segment.tiles[tile] = terms;
}

__global__ void __launch_bounds__(kThreads) encode_query_rows(const Frame frame, Batch batch) {
  const int64_t query = int64_t{blockIdx.x} * kTeams + team_in_block();
  if (query >= batch.queries.count) return;
  TeamRow<double> row{frame, batch.values + query * batch.padded_width, 1,
                      centres_queries(frame.metric)};
  team_prefetch(row.values, frame.width);
  team_prefetch(frame.centre, frame.width);
  if (!is_euclidean(frame.metric)) row.scale_to_unit();
  const auto centre = [&](int64_t column, double /*value*/) { return frame.centre[column]; };
  const double offset = row.centred ? 0 : row.weight * row.product_with(centre);
  uint32_t hash = 0;
  const RowSummary summary = row.summarise(hash);

  const float scale = scale_for(is_wild(summary) ? 0 : summary.peak, kLargestRowCode);
  int8_t* tile = batch.codes != nullptr
                     ? tile_codes(batch.codes, query / kTileRows, steps_of(frame.width))
                     : nullptr;
  float* copy = batch.placed != nullptr ? batch.placed + query * batch.padded_width : nullptr;
  const Rounding rounding = row.quantise(scale, is_wild(summary), tile, query % kTileRows, copy);
  if (team_lane() == 0) {
    batch.encoded[query] = make_query(summary, rounding, scale, frame.width, row.weight, offset);
  }
}

/// The lines that fill up a last tile keep whatever their codes held: their scores are infinite.
template <class T>
__global__ void __launch_bounds__(kThreads) encode_places(const Points points, StintBlocks blocks) {
  const int64_t problem = blocks.problem();
  const int64_t i = blocks.first() + team_in_block();
  const int64_t place = points.place(problem, i);
  const bool is_live = i < points.live_in(problem);
  PointTerms terms{};
  if (is_live) {
    const Frame frame = points.frames[problem];
    TeamRow<T> row{frame, points.values.row<T>(points.number(problem, i))};
    if (frame.metric == Metric::cosine)
      row.weight = inverse_norm(row.squares(), row.values, frame.width);
    uint32_t hash = 0;
    const RowSummary summary = row.summarise(hash);
    const float scale = scale_for(is_wild(summary) ? 0 : summary.peak, kLargestRowCode);
    int8_t* tile = tile_codes(points.codes, place / kTileRows, steps_of(frame.width));
    terms = make_terms(summary, row.quantise(scale, is_wild(summary), tile, i % kTileRows, nullptr),
                       scale, frame);
  }
  if (team_lane() != 0) return;
  points.terms[place] = terms;
  if (points.scorings != nullptr) points.scorings[place] = scoring_of(terms, is_live);
}

__global__ void __launch_bounds__(kThreads) place_centres(const Points centres) {
  const int64_t place = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (place < centres.place(centres.problems, 0)) place_centre(centres, place);
}

}  // namespace

void CudaQueue::encode_points(const Points& points) {
  if (points.placed != nullptr) {
    return launch("encode_points", place_centres,
                  {blocks_for(points.place(points.problems, 0), kThreads), kThreads}, points);
  }
  const StintBlocks blocks{{0, points.problems, 0, points.padded_count()}, kTeams};
  with_stored_type(points.values.dtype, [&](auto element) {
    launch("encode_points", encode_places<decltype(element)>, {blocks.count(), kThreads}, points,
           blocks);
  });
}

void CudaQueue::survey(const SegmentView& segment, const Survey& survey) {
  with_stored_type(segment.rows.dtype, [&](auto element) {
    launch("survey", survey_rows<decltype(element)>,
           {blocks_for(segment.rows.count, kTeams), kThreads}, segment, survey);
  });
}

void CudaQueue::encode(const SegmentView& segment, const Survey& survey, TileOrder order) {
  with_stored_type(segment.rows.dtype, [&](auto element) {
    launch("encode", encode_tiles<decltype(element)>, {blocks_for(segment.tile_count, 1), kThreads},
           segment, survey, order);
  });
}

void CudaQueue::encode_queries(const Frame& frame, const Batch& batch) {
  launch("encode_queries", encode_query_rows, {blocks_for(batch.queries.count, kTeams), kThreads},
         frame, batch);
}

}  // namespace nearmost::cuda
