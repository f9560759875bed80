// walk: the whole search of a batch in one launch, with a group to a query and a thread to a link.
//
// A device that allows a thread only so many turns of its loops gets as many launches as that
// takes.
#include <algorithm>
#include <bit>

#include "backends/portable/pair.hpp"
#include "backends/portable/tile.hpp"

namespace nearmost::portable {
namespace {

constexpr int kThreads = 32;

/// How far a walk is. It is the same in every thread.
struct Course {
  int descended = 0;  ///< levels
  int count = 0;      ///< in the beam
  int side = 0;       ///< where the beam is, of the two places between which it is merged
  int is_over = 0;
  int64_t started = 0;  ///< of the level's starts
  int64_t link = 0;     ///< the next, among the level's
  int64_t links_left = 0;
};

/// What the host settles for a launch.
struct Setting {
  int beam_room;  ///< 0 if the beams are in the device's memory
  int seen_bits;
  bool may_pause;
};

struct Walkers {
  QueryCode* codes = nullptr;
  Waypoint* beams = nullptr;
  Course* courses = nullptr;
  uint32_t* paused = nullptr;
  int64_t most_turns = 0;
  int64_t round_turns = 0;  ///< besides those of merging
};

struct Counters {
  uint32_t open;  ///< the first place in the beam that is not expanded
  uint32_t offered;
  uint32_t repeats;
  uint32_t compared;
};

NEARMOST_KERNEL void encode_walkers(const NodeCodes& codes, const Batch& batch,
                                    QueryCode* encoded) {
  known(codes.frame.metric);
  const int64_t first = group_number() * batch.padded_width;
  const QueryCode code =
      QueryCode::encode(codes, batch.values + first, Crew(kGroupThreads), batch.codes + first);
  if (thread_in_group() == 0) encoded[group_number()] = code;
}

/// `count` chunks are in flight together.
int add_code_terms(const Chunk* query, const Chunk* row, int count, bool is_dot, int sum) {
  Chunk chunks[8] = {};
#pragma unroll
  for (int i = 0; i < count; ++i) chunks[i] = row[i];
#pragma unroll
  for (int i = 0; i < count; ++i) {
    const int product = add_chunk_products(chunks[i], query[i], 0);
    sum = is_dot ? sum - product : add_chunk_products(chunks[i], chunks[i], sum - 2 * product);
  }
  return sum;
}

class Walker {
 public:
  Walker(const Walk& walk, const Batch& batch, const Setting& setting, const Walkers& walkers)
      : walk_(walk),
        batch_(batch),
        setting_(setting),
        walkers_(walkers),
        counters_(*group_array<Counters>(1)),
        offers_(group_array<Waypoint>(kThreads)),
        seen_(group_array<uint32_t>(1 << setting.seen_bits)),
        beams_(setting.beam_room > 0 ? group_array<Waypoint>(2 * setting.beam_room)
                                     : walkers.beams + group_number() * 2 * walk.beam),
        number_(batch.queries[group_number()]),
        code_(walk.on_codes ? walkers.codes[group_number()] : QueryCode()),
        course_(setting.may_pause ? walkers.courses[group_number()] : Course()) {}

  void run() {
    const bool was_over = course_.is_over != 0;
    if (leads()) counters_ = {~0U, 0, 0, 0};
    enter_level();
    sync();
    int64_t turns = 0;
    while (level() >= 0 && (!setting_.may_pause || turns < walkers_.most_turns)) {
      find_open();
      sync();
      compare(next_node());
      sync();
      const auto offered = static_cast<int>(counters_.offered);
      drop_repeats(offered);
      sync();
      merge(offered);
      sync();
      turns += walkers_.round_turns + (course_.count / kThreads + 3) * (offered + 2);
    }
    if (leads() && !was_over) stop();
  }

 private:
  static bool leads() { return thread_in_group() == 0; }
  void sync() const { setting_.beam_room > 0 ? sync_group() : sync_memory(); }
  int level() const { return walk_.first_level() - course_.descended; }
  Waypoint* beam() const { return beams_ + course_.side; }

  void enter_level() {
#pragma unroll
    for (int i = 0; i < walk_.graph.level_count; ++i) {
      if (i == level()) nodes_ = walk_.graph.levels[i];
    }
    for (int i = thread_in_group(); i < 1 << setting_.seen_bits; i += kThreads) seen_[i] = kNoRow;
  }

  /// The beam of one level starts the next one's.
  void descend() {
    for (int i = thread_in_group(); i < course_.count && level() > 0; i += kThreads)
      beam()[i] = Waypoint::of(beam()[i].key(), nodes_.node_below(beam()[i].node()));
    ++course_.descended;
    course_.started = 0;
    enter_level();
  }

  void find_open() {
    if (leads()) counters_.offered = counters_.repeats = 0;
    int place = thread_in_group();
    while (place < course_.count && beam()[place].is_expanded()) place += kThreads;
    if (place < course_.count) lower_to(counters_.open, place);
  }

  /// This thread's start or link, or none.
  uint32_t next_node() {
    const int64_t given = course_.descended == 0 ? walk_.start_count() : 0;
    const int64_t starts = given + (level() == 0 && walk_.own == OwnNode::starts ? 1 : 0);
    if (course_.started < starts) {
      const int64_t i = course_.started + thread_in_group();
      course_.started += kThreads;
      if (i >= starts) return kNoRow;
      return i < given ? walk_.start(number_, i) : static_cast<uint32_t>(walk_.own_rows[number_]);
    }
    if (course_.links_left <= 0 && counters_.open == ~0U) {
      descend();
      return kNoRow;
    }
    if (course_.links_left <= 0) {
      Waypoint& taken = beam()[counters_.open];
      const LinkRun run = nodes_.links_of(taken.node());
      if (leads()) taken.bits |= 1U;
      course_.link = run.links - nodes_.links;
      course_.links_left = run.count;
      ++hops_;
    }
    const uint32_t node = thread_in_group() < course_.links_left
                              ? nodes_.links[course_.link + thread_in_group()]
                              : kNoRow;
    course_.link += kThreads;
    course_.links_left -= kThreads;
    return node;
  }

  uint32_t key_of_row(int64_t row) const {
    const Matrix& rows = walk_.graph.rows;
    const int64_t first = group_number() * batch_.padded_width;
    if (!walk_.on_codes) {
      return with_stored_type(known(rows.dtype), [&](auto element) {
        return measured_key(
            distance_between(batch_.formula, known(batch_.float64_result), batch_.values + first,
                             rows.row<decltype(element)>(row), rows.width, Crew(1)));
      });
    }
    const bool is_dot = batch_.formula.metric == Metric::dot;
    const int chunks = chunks_in(rows.width);
    const auto* query = reinterpret_cast<const Chunk*>(batch_.codes + first);
    const auto* code = reinterpret_cast<const Chunk*>(walk_.graph.codes.codes) + row * chunks;
    int sum = is_dot ? 0 : code_.squares;
    int chunk = 0;
    for (; chunk + 8 <= chunks; chunk += 8)
      sum = add_code_terms(query + chunk, code + chunk, 8, is_dot, sum);
    for (; chunk < chunks; chunk += 2)
      sum = add_code_terms(query + chunk, code + chunk, 2, is_dot, sum);
    return QueryCode::key(sum);
  }

  /// A node that is new and near enough is offered to the beam.
  void compare(uint32_t node) {
    if (node >= nodes_.count ||
        exchange_with(seen_[seen_place(node, setting_.seen_bits)], node) == node)
      return;
    const uint32_t row = nodes_.row_of(node);
    if (row == walk_.held_out(batch_, number_)) return;
    add_to(counters_.compared, 1);
    const Waypoint point = Waypoint::of(key_of_row(row), node);
    if (course_.count == walk_.beam_at(level()) && !(point < beam()[course_.count - 1])) return;
    const int64_t place = count_below(beam(), course_.count, point);
    if (place < course_.count && beam()[place].is_same(point)) return;
    offers_[add_to(counters_.offered, 1)] = point;
  }

  /// A node is offered twice if the table forgot it in between. Its first offer is never dropped.
  void drop_repeats(int offered) {
    if (leads()) counters_.open = ~0U;
    bool is_repeat = false;
    for (int i = 0; i < thread_in_group() && thread_in_group() < offered; ++i)
      is_repeat |= offers_[i].is_same(offers_[thread_in_group()]);
    if (!is_repeat) return;
    offers_[thread_in_group()] = Waypoint::none();
    add_to(counters_.repeats, 1);
  }

  /// A point's new place is its old one plus the points below it in the other list.
  void merge(int offered) {
    if (offered == 0) return;
    const int width = walk_.beam_at(level());
    Waypoint* merged = beams_ + (walk_.beam - course_.side);
    for (int i = thread_in_group(); i < course_.count + offered; i += kThreads) {
      const bool is_old = i < course_.count;
      Waypoint point = Waypoint::none();
      if (is_old) point = beam()[i];
      if (!is_old) point = offers_[i - course_.count];
      int64_t place = is_old ? i : count_below(beam(), course_.count, point);
      for (int j = 0; j < offered; ++j) place += offers_[j] < point ? 1 : 0;
      if (place < width && point < Waypoint::none()) merged[place] = point;
    }
    course_.count = smaller(course_.count + offered - static_cast<int>(counters_.repeats), width);
    course_.side = walk_.beam - course_.side;
  }

  void stop() {
    add_to_wide(batch_.status->hops, hops_);
    add_to_wide(batch_.status->rows_compared, counters_.compared);
    course_.is_over = level() < 0 ? 1 : 0;
    if (setting_.may_pause) walkers_.courses[group_number()] = course_;
    if (setting_.may_pause && level() >= 0) add_to(*walkers_.paused, 1);
    if (level() < 0) walk_.conclude(batch_, group_number(), beam(), course_.count, code_);
  }

  const Walk& walk_;
  const Batch& batch_;
  const Setting& setting_;
  const Walkers& walkers_;
  Counters& counters_;
  Waypoint* offers_;
  uint32_t* seen_;
  Waypoint* beams_;
  int64_t number_;
  QueryCode code_;
  Course course_;
  Level nodes_;
  uint32_t hops_ = 0;
};

NEARMOST_KERNEL void walk_graph(const Walk& walk, const Batch& batch, const Setting& setting,
                                const Walkers& walkers) {
  known(setting);
  known(walk.on_codes);
  known(walk.graph.level_count);
  known(batch.formula.metric);
  Walker(walk, batch, setting, walkers).run();
}

}  // namespace

void PortableQueue::walk(const Walk& walk, const Batch& batch) {
  // A larger table forgets less, and with a larger beam leaves room for fewer walks at a time.
  constexpr Setting kNarrow{64, 10, false};
  constexpr Setting kWide{512, 12, false};
  const int64_t queries = batch.queries.count;
  const Setting setting = gpu_.hardware().most_turns ? Setting{0, 10, true}
                          : walk.beam <= kNarrow.beam_room
                              ? kNarrow
                              : (walk.beam <= kWide.beam_room ? kWide : Setting{0, 12, false});
  constexpr int64_t kTurnsToOffer = 32;
  const Matrix& rows = walk.graph.rows;
  Walkers walkers{.most_turns = most_turns() - 2 * walk.most_finalists(batch.needed()),
                  .round_turns = kTurnsToOffer +
                                 (walk.on_codes ? chunks_in(rows.width) / 8 + 4
                                                : turns_to_measure(rows, batch.formula.metric, 1))};
  walkers.most_turns = std::max<int64_t>(walkers.most_turns, 1);
  std::vector<Buffer> memory;
  if (setting.beam_room == 0) memory.push_back(scratch(queries * 2 * walk.beam, walkers.beams));
  if (walk.on_codes) {
    memory.push_back(scratch(queries, walkers.codes));
    launch(KERNEL(encode_walkers), {queries, kThreads}, walk.graph.codes, batch, walkers.codes);
  }
  if (!setting.may_pause)
    return launch(KERNEL(walk_graph), {queries, kThreads}, walk, batch, setting, walkers);

  memory.insert(memory.end(), {scratch(queries, walkers.courses), scratch(1, walkers.paused)});
  fill(walkers.courses, 0, queries * int64_t{sizeof(Course)});
  for (uint32_t paused = 1; paused > 0; copy(&paused, walkers.paused, sizeof paused)) {
    fill(walkers.paused, 0, sizeof paused);
    launch(KERNEL(walk_graph), {queries, kThreads}, walk, batch, setting, walkers);
    if (checkpoint_) checkpoint_();
  }
}

}  // namespace nearmost::portable
