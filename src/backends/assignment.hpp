// Finding each row's nearest centre: what the primitives pass to each other.
#pragma once

#include <vector>

#include "backends/scores.hpp"

namespace nearmost {

/// What one iteration found in one problem.
struct Census {
  uint64_t movement = 0;       ///< see `movement_of`; once past the whole, it may stop
  uint64_t largest_shift = 0;  ///< the bits of a float
  uint64_t empty = 0;          ///< clusters
  uint64_t listed = 0;         ///< rows whose gaps no longer decide
  uint64_t undecided = 0;      ///< rows that `assign` left to the search engine
  uint64_t measured = 0;       ///< distances computed in float64
};

/// A run of problems, and in each the same run of its rows, or of its listed rows. That run starts
/// at a multiple of kTileRows.
struct Stint {
  int64_t first_problem = 0;
  int64_t problems = 0;
  int64_t first = 0;
  int64_t count = 0;

  /// Cuts it into stints of at most `most_rows`, a multiple of kTileRows, counting whole tiles.
  std::vector<Stint> pieces(int64_t most_rows) const {
    std::vector<Stint> pieces;
    const int64_t together = most_rows / round_up(count + (count == 0), kTileRows);
    for (int64_t done = 0; done < problems; done += larger<int64_t>(together, 1)) {
      for (int64_t row = 0; row < count; row += most_rows) {
        pieces.push_back({first_problem + done,
                          smaller(larger<int64_t>(together, 1), problems - done), first + row,
                          smaller(most_rows, count - row)});
      }
    }
    return pieces;
  }
};

/// One problem's rows, after its centres have moved.
struct Screen {
  const int64_t* labels;
  Gaps* gaps;
  const float* shifts;
  float largest_shift;

  NEARMOST_SHARED bool is_still() const { return largest_shift == 0; }

  /// Carries a row's gaps past the shifts, and says whether it must be assigned again.
  NEARMOST_SHARED bool opens(int64_t row) const {
    const Gaps carried = gaps[row].after(larger(shifts[labels[row]], 0.0F), largest_shift);
    gaps[row] = carried;
    return !carried.is_decided();
  }
};

/// Runs of centres' seats, of which a row passes over those that are proved too far.
///
/// A group's *travel* is at least the sum of its centres' largest shifts so far. A row's *mark* for
/// it is a lower bound on its gaps to them, plus the travel at that time. So the mark less the
/// present travel is a lower bound still, and no mark needs to change as the centres move.
struct CentreGroups {
  /// Smaller groups are passed over more often, and cost more to keep track of.
  static constexpr int64_t kMost = 32;

  int64_t size = 0;
  int64_t count = 0;                  ///< 0 if the centres are not in groups
  const uint32_t* members = nullptr;  ///< by seat
  const float* travels = nullptr;
  float* marks = nullptr;  ///< [row][group]

  static float travel_after(float travel, float shift) { return (travel + shift) * kUp; }
  /// A bound below zero says nothing, and zero holds too.
  static float mark_of(float lower, float travel) { return (larger(lower, 0.0F) + travel) * kDown; }
  static float lower_of(float mark, float travel) { return (mark - travel) * kDown; }
};

/// Centres are float64 if the rows are, and else float32. Arrays go by row number.
struct Assignment {
  Points rows;
  Points centres;
  Assigning path = Assigning::exhaustive;
  Formula formula;  ///< euclidean or cosine
  int64_t* labels = nullptr;
  Gaps* gaps = nullptr;
  uint32_t* listed = nullptr;
  bool takes_listed = false;
  int64_t* undecided = nullptr;
  Census* census = nullptr;
  CentreGroups groups{};  ///< only for a back end whose traits have a `centre_group`

  NEARMOST_SHARED bool is_float64() const { return rows.values.dtype == DType::float64; }

  /// Where a stint ends in a problem.
  NEARMOST_SHARED int64_t end_of(const Stint& stint, int64_t problem) const {
    const int64_t all = takes_listed ? static_cast<int64_t>(census[problem].listed) : rows.count;
    return all < stint.first + stint.count ? all : stint.first + stint.count;
  }

  NEARMOST_SHARED int64_t row_at(int64_t problem, int64_t position) const {
    return takes_listed ? listed[rows.number(problem, position)] : position;
  }

  NEARMOST_SHARED void record(int64_t number, const Verdict& verdict) const {
    labels[number] = verdict.label;
    gaps[number] = verdict.gaps;
  }

  /// `add(counter, amount)` returns the count before, and is safe beside other threads.
  template <class Add>
  NEARMOST_SHARED void leave_undecided(int64_t problem, int64_t row, Add add) const {
    gaps[rows.number(problem, row)] = {kFloatInfinity, 0};
    undecided[rows.number(problem, static_cast<int64_t>(add(census[problem].undecided, 1)))] = row;
  }

  /// Records a contest if no centre outside it can win.
  template <class Add>
  NEARMOST_SHARED void conclude(int64_t problem, int64_t row, const Contest& contest,
                                float unmeasured, Add add) const {
    if (unmeasured < kFloatInfinity && !Gaps{contest.upper(), unmeasured}.is_decided())
      return leave_undecided(problem, row, add);
    record(rows.number(problem, row), contest.verdict(unmeasured));
  }

  NEARMOST_SHARED Screen screen_of(int64_t problem, const float* shifts) const {
    return {labels + rows.number(problem, 0), gaps + rows.number(problem, 0),
            shifts + centres.number(problem, 0),
            from_bits<float>(static_cast<uint32_t>(census[problem].largest_shift))};
  }
};

/// What `measure_labels` writes, by row number. Any of the arrays may be null.
struct Residuals {
  /// A row's *cost* is its squared distance, or its cosine distance.
  double* costs = nullptr;
  bool in_frame_units = true;  ///< so that no cost overflows, or their sum
  bool keeps_lesser = false;   ///< of the cost that is there and the new one
  /// A weighted float64 mean of one row can be a last bit off it. If set, that costs nothing.
  bool forgives_rounding = false;
  void* distances = nullptr;
  bool squares_distances = false;
  uint64_t* counts = nullptr;  ///< by centre number; added to

  NEARMOST_SHARED void write(const Assignment& assignment, const Frame& frame, int64_t number,
                             double distance) const {
    const double result = squares_distances ? distance * distance : distance;
    if (distances != nullptr && assignment.is_float64()) {
      static_cast<double*>(distances)[number] = result;
    } else if (distances != nullptr) {
      static_cast<float*>(distances)[number] = static_cast<float>(result);
    }
    if (costs == nullptr) return;
    const double unit = in_frame_units ? frame.unit : 1;
    double cost = frame.metric == Metric::euclidean ? distance * unit * (distance * unit)
                                                    : distance * unit * unit;
    // A centre made of one row is this near it under cosine, being rounded to unit length.
    const bool is_same = frame.metric == Metric::cosine
                             ? distance < 0x1p-44
                             : forgives_rounding && assignment.is_float64() &&
                                   !all_within(assignment.rows.values.row<double>(number),
                                               frame.width, distance * 0x1p46);
    if (in_frame_units) cost = is_same ? 0 : smaller(cost, 0x1p960);
    costs[number] = keeps_lesser ? smaller(cost, costs[number]) : cost;
  }
};

}  // namespace nearmost
