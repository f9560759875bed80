// walk: a thread to a query. All of a node's new neighbours are on their way from memory together.
#include <algorithm>
#include <bit>
#include <vector>

#include "backends/cpu/queue.hpp"
#include "core/alone.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/walk.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#include "backends/cpu/codes-inl.hpp"
#include "backends/cpu/pair-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nearmost::cpu::HWY_NAMESPACE {

template <bool IsDot>
class CodeMeter {
 public:
  CodeMeter(const Walk& walk, const Batch& /*batch*/)
      : codes_(walk.graph.codes), bytes_(codes_.bytes()), query_(bytes_) {}

  int64_t row_bytes() const { return bytes_; }
  QueryCode start(const double* values) {
    return QueryCode::encode(codes_, values, Alone(), query_.data());
  }

  HWY_INLINE void prefetch(int64_t row) const {
    prefetch_code(codes_.codes + row * bytes_, bytes_);
  }

  HWY_INLINE uint32_t key(int64_t row) const {
    const int sum = sum_codes<IsDot, 1>(query_.data(), {codes_.codes + row * bytes_}, bytes_)[0];
    return QueryCode::key(IsDot ? -sum : sum);
  }

 private:
  NodeCodes codes_;
  int64_t bytes_;
  std::vector<int16_t> query_;
};

template <class Query, class Value>
class RowMeter {
 public:
  RowMeter(const Walk& walk, const Batch& batch)
      : reader_(walk.graph.rows),
        meter_(batch.formula, walk.graph.rows.width, batch.float64_result),
        bytes_(walk.graph.rows.width * size_of(walk.graph.rows.dtype)) {}

  int64_t row_bytes() const { return bytes_; }

  QueryCode start(const double* values) {
    if constexpr (std::is_same_v<Query, double>) {
      query_ = values;
    } else {
      bits_.assign(values, values + bytes_);
      query_ = bits_.data();
    }
    return {};
  }

  HWY_INLINE void prefetch(int64_t row) const { reader_.prefetch(row); }

  HWY_INLINE uint32_t key(int64_t row) {
    const Value* values = reader_.read(row);
    return measured_key(meter_.distance(meter_.sums(query_, values), query_, values));
  }

 private:
  RowReader<Value> reader_;
  PairMeter<Query, Value> meter_;
  int64_t bytes_;
  const Query* query_ = nullptr;
  std::vector<uint8_t> bits_;  ///< the query, for the bit metrics
};

template <class Meter>
class Walker {
 public:
  Walker(const Walk& walk, const Batch& batch)
      : walk_(walk),
        batch_(batch),
        meter_(walk, batch),
        ahead_(
            static_cast<int>(std::clamp<int64_t>(kBytesInFlight / meter_.row_bytes(), 2, kGroup))),
        seen_bits_(std::clamp<int>(std::bit_width(128U * walk.beam), 12, 16)),
        seen_(std::size_t{1} << seen_bits_),
        beam_(walk.beam + 1) {}
  Walker(const Walker&) = delete;
  Walker& operator=(const Walker&) = delete;

  ~Walker() {
    add_to(batch_.status->hops, hops_);
    add_to(batch_.status->rows_compared, compared_);
  }

  void run(int64_t query) {
    const int64_t number = batch_.queries[query];
    const QueryCode code = meter_.start(batch_.values + query * batch_.padded_width);
    held_out_ = walk_.held_out(batch_, number);
    count_ = 0;
    for (int level = walk_.first_level(); level >= 0; --level) {
      enter(level);
      for (int64_t first = 0; level == walk_.first_level() && first < walk_.start_count();
           first += kGroup)
        visit(std::min<int64_t>(kGroup, walk_.start_count() - first),
              [&](int i) { return walk_.start(number, first + i); });
      if (level == 0 && walk_.own == OwnNode::starts)
        visit(1, [&](int /*i*/) { return static_cast<uint32_t>(walk_.own_rows[number]); });
      expand_all();
    }
    walk_.conclude(batch_, query, beam_.data(), count_, code);
  }

 private:
  static constexpr int kGroup = 64;
  /// More than this on its way only pushes out what has arrived.
  static constexpr int64_t kBytesInFlight = 4096;

  /// The beam of the level above starts this one's.
  void enter(int level) {
    level_ = walk_.graph.levels[level];
    width_ = walk_.beam_at(level);
    // The levels above see few nodes, and clear only as much of the table as they use.
    bits_ = level == 0 ? seen_bits_ : seen_bits_ - 3;
    std::fill_n(seen_.begin(), std::size_t{1} << bits_, kNoRow);
    for (int i = 0; i < count_; ++i) {
      const uint32_t node = walk_.graph.levels[level + 1].node_below(beam_[i].node());
      beam_[i] = Waypoint::of(beam_[i].key(), node);
      seen_[seen_place(node, bits_)] = node;
    }
    next_ = 0;
  }

  void expand_all() {
    while (true) {
      while (next_ < count_ && beam_[next_].is_expanded()) ++next_;
      if (next_ == count_) return;
      beam_[next_].bits |= 1U;
      const LinkRun run = level_.links_of(beam_[next_].node());
      for (int64_t first = 0; first < run.count; first += kGroup)
        visit(std::min<int64_t>(kGroup, run.count - first),
              [&](int i) { return run.links[first + i]; });
      if (++hops_ % 256 == 0) check_stop();
    }
  }

  template <class NodeAt>
  HWY_INLINE void visit(int64_t count, NodeAt node_at) {
    uint32_t nodes[kGroup];
    uint32_t rows[kGroup];
    uint32_t keys[kGroup];
    int fresh = 0;
    for (int i = 0; i < count; ++i) {
      const uint32_t node = node_at(i);
      if (node >= level_.count) continue;
      const uint32_t row = level_.row_of(node);
      nodes[fresh] = node;
      rows[fresh] = row;
      fresh += static_cast<int>(std::exchange(seen_[seen_place(node, bits_)], node) != node) &
               static_cast<int>(row != held_out_);
    }
    for (int i = 0; i < std::min(ahead_, fresh); ++i) meter_.prefetch(rows[i]);
    for (int i = 0; i < fresh; ++i) {
      if (i + ahead_ < fresh) meter_.prefetch(rows[i + ahead_]);
      keys[i] = meter_.key(rows[i]);
    }
    for (int i = 0; i < fresh; ++i) select(Waypoint::of(keys[i], nodes[i]));
    compared_ += fresh;
  }

  HWY_INLINE void select(Waypoint point) {
    if (count_ == width_ && !(point < beam_[count_ - 1])) return;
    const auto place = static_cast<int>(count_below(beam_.data(), count_, point));
    if (place < count_ && beam_[place].is_same(point)) return;
    const LinkRun run = level_.links_of(point.node());
    __builtin_prefetch(run.links);
    if (run.count > 16) __builtin_prefetch(run.links + 16);
    std::copy_backward(&beam_[place], &beam_[count_], beam_.data() + count_ + 1);
    beam_[place] = point;
    count_ = std::min(count_ + 1, width_);
    next_ = std::min(next_, place);
  }

  const Walk& walk_;
  const Batch& batch_;
  Meter meter_;
  int ahead_;
  int seen_bits_;
  std::vector<uint32_t> seen_;
  std::vector<Waypoint> beam_;
  Level level_;
  int bits_ = 0;
  int width_ = 0;
  int count_ = 0;
  int next_ = 0;  ///< every place before it has been expanded
  uint32_t held_out_ = kNoRow;
  uint64_t hops_ = 0;
  uint64_t compared_ = 0;
};

template <class Meter>
void walk_with(const Walk& walk, const Batch& batch, int64_t begin, int64_t end) {
  Walker<Meter> walker(walk, batch);
  for (int64_t query = begin; query < end; ++query) walker.run(query);
}

inline void walk_queries(const Walk& walk, const Batch& batch, int64_t begin, int64_t end) {
  if (walk.on_codes && batch.formula.metric == Metric::dot)
    return walk_with<CodeMeter<true>>(walk, batch, begin, end);
  if (walk.on_codes) return walk_with<CodeMeter<false>>(walk, batch, begin, end);
  if (is_bit_metric(batch.formula.metric))
    return walk_with<RowMeter<uint8_t, uint8_t>>(walk, batch, begin, end);
  if (walk.graph.rows.dtype == DType::float64)
    return walk_with<RowMeter<double, double>>(walk, batch, begin, end);
  walk_with<RowMeter<double, float>>(walk, batch, begin, end);
}

}  // namespace nearmost::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nearmost::cpu {

void CpuQueue::walk(const Walk& walk, const Batch& batch) {
  constexpr double kRowsPerPlace = 12;
  const auto kernel = NEARMOST_FOR_VECTORS(target_.vectors, walk_queries);
  const double row_nanoseconds =
      pair_nanoseconds(batch.formula.metric, walk.graph.rows.width / (walk.on_codes ? 4 : 1));
  parallel(batch.queries.count, (walk.beam + 16) * kRowsPerPlace * row_nanoseconds,
           [&](int64_t begin, int64_t end) { kernel(walk, batch, begin, end); });
}

}  // namespace nearmost::cpu
#endif
