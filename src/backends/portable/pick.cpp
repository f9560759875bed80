// pick: a round of greedy k-means++, with a group to each problem.
#include <algorithm>

#include "backends/portable/rows.hpp"

namespace nearmost::portable {
namespace {

/// The pools of a run of problems, with float32 copies of their rows.
struct Pools {
  int64_t first_problem = 0;
  int64_t problems = 0;
  int64_t padded_width = 0;
  PoolRow* rows = nullptr;
  float* placed = nullptr;
  float* table = nullptr;  ///< of one problem alone: the squared gaps of all pairs
};

NEARMOST_KERNEL void draw_pools(const Picking& picking, const Pools& pools) {
  const int64_t problem = pools.first_problem + thread_number() / picking.pool;
  if (thread_number() < pools.problems * picking.pool && picking.counts[problem] > 0)
    pools.rows[thread_number()] =
        picking.draw(problem, static_cast<int>(thread_number() % picking.pool));
}

/// A thread takes a quad.
NEARMOST_KERNEL void place_pools(const Picking& picking, const Pools& pools) {
  const Points& rows = picking.costs.rows;
  loaded_pointers_lie_with(rows.frame_centres);
  const int64_t line = thread_number() * kQuad / pools.padded_width;
  const int64_t column = thread_number() * kQuad - line * pools.padded_width;
  const int64_t problem = pools.first_problem + line / picking.pool;
  if (line >= pools.problems * picking.pool || picking.counts[problem] == 0) return;
  const Frame frame = rows.frames[problem];
  const int64_t number = pools.rows[line].number;
  with_stored_type(known(rows.values.dtype), [&](auto element) {
    reinterpret_cast<Quad<float>*>(pools.placed)[thread_number()] = place<float>(
        load_quad(rows.values.row<decltype(element)>(number), column, frame.width, false),
        picking.costs.weights.unit_of(number), frame.centre, column, frame.unit);
  });
}

/// A thread keeps the shares of every kGroupThreads-th place.
struct Picker {
  int pool;
  const PoolRow* rows;
  const float* placed;
  const float* table;
  int64_t width;
  float* shares;

  /// The first place from `next` on that is accepted, or the pool's size.
  int accept(int next) const {
    int place = next + ((thread_in_group() - next) & (kGroupThreads - 1));
    while (place < pool && !(shares[place] > rows[place].luck)) place += kGroupThreads;
    return Crew(kGroupThreads).least(smaller(place, pool));
  }

  float squared_gap(int trial, int place) const {
    if (table != nullptr) return table[trial * pool + place];
    float sum = 0;
    for (int64_t column = 0; column < width; column += kQuad) {
      const Quad<float> a = load_padded(placed + trial * width, column);
      const Quad<float> b = load_padded(placed + place * width, column);
#pragma unroll
      for (int c = 0; c < kQuad; ++c)
        sum += (a.values[c] - b.values[c]) * (a.values[c] - b.values[c]);
    }
    return sum;
  }

  /// The share that a trial would leave. NaN, from rows too far out for float32, changes none.
  float offer(int trial, int place) const {
    const float share = squared_gap(trial, place) * rows[place].inverse_cost;
    return share < shares[place] ? share : shares[place];
  }

  /// A trial's own place says nothing of the data, and does not count.
  float gain_of(int trial) const {
    float gain = 0;
    for (int place = thread_in_group(); place < pool; place += kGroupThreads)
      gain += place != trial ? shares[place] - offer(trial, place) : 0;
    return Crew(kGroupThreads).sum(gain);
  }
};

NEARMOST_KERNEL void pick_centres(const Picking& picking, const Pools& pools, int most) {
  const int64_t problem = pools.first_problem + group_number();
  const int64_t first = group_number() * picking.pool;
  const int wanted = smaller(picking.counts[problem], most);
  const Picker picker{picking.pool, pools.rows + first, pools.placed + first * pools.padded_width,
                      pools.table,  pools.padded_width, group_array<float>(kLargestPool)};
  for (int place = thread_in_group(); place < picking.pool; place += kGroupThreads)
    picker.shares[place] = 1;

  int picked = 0;
  int tried = 0;
  int best = -1;
  float best_gain = 0;
  for (int next = 0; picked < wanted && next <= picking.pool;) {
    const int trial = picker.accept(next);
    const float gain = picker.gain_of(smaller(trial, picking.pool - 1));
    next = trial + 1;
    if (trial < picking.pool && (++tried == 1 || gain > best_gain)) {
      best = trial;
      best_gain = gain;
    }
    // Only the first centre may come from fewer trials than were asked for.
    if (tried < picking.trials && (trial < picking.pool || picked > 0)) continue;
    for (int place = thread_in_group(); place < picking.pool; place += kGroupThreads)
      picker.shares[place] = picker.offer(best, place);
    if (thread_in_group() == 0)
      picking.picked[problem * picking.most + picked] = picker.rows[best].number;
    ++picked;
    tried = 0;
  }
  sync_memory();
  if (thread_in_group() == 0) picking.counts[problem] = picked;
}

}  // namespace

void PortableQueue::pick(const Picking& picking) {
  // Up to this many pool rows for each trial, tiles of all pairs take less time than one group.
  constexpr int64_t kTableRowsPerTrial = 64;
  constexpr int64_t kTurnsToReduce = 64;
  // A group takes these in turn, and more would bring a launch near a desktop's watchdog.
  const int64_t budget = std::min<int64_t>(most_turns(), 500'000);
  const Points& rows = picking.costs.rows;
  Pools pools{.padded_width = round_up(rows.values.width, kQuad)};
  const auto turns_for = [&](int64_t gap_turns) {
    return (picking.trials + 1) *
           (divide_up(picking.pool, kMostThreads) * (gap_turns + 2) + kTurnsToReduce);
  };
  const int64_t turns = turns_for(pools.padded_width / kQuad);
  const bool has_table =
      turns > budget || (rows.problems == 1 && !gpu_.hardware().is_software &&
                         kTableRowsPerTrial * picking.most * picking.trials > picking.pool);
  const auto most = static_cast<int>(
      std::min<int64_t>(budget / (has_table ? turns_for(0) : turns), picking.most));
  const int64_t size = picking.pool * pools.padded_width;
  const int64_t together =
      has_table ? 1 : std::clamp<int64_t>(gpu_.scratch_bytes() / (8 * size), 1, rows.problems);
  const Buffer memory[] = {
      scratch(together * picking.pool, pools.rows), scratch(together * size, pools.placed),
      has_table ? scratch(int64_t{picking.pool} * picking.pool, pools.table) : nullptr};

  for (; pools.first_problem < rows.problems; pools.first_problem += together) {
    pools.problems = std::min(together, rows.problems - pools.first_problem);
    launch(KERNEL(draw_pools), threads_for(pools.problems * picking.pool), picking, pools);
    launch(KERNEL(place_pools), threads_for(pools.problems * size / kQuad), picking, pools);
    if (has_table) {
      const Side side{
          {pools.placed, DType::float32, picking.pool, pools.padded_width, pools.padded_width}};
      pairwise({side, side, pools.table, picking.pool}, {.step = Step::squares}, Scope::all);
    }
    launch(KERNEL(pick_centres), {pools.problems, kMostThreads}, picking, pools, most);
  }
}

}  // namespace nearmost::portable
