// plant and descend: builds a k-d tree, and finds each query's candidates in it.
//
// Squared distances are summed in float64 from the values as given, so each is within a few of its
// last bits, unless it underflows. Rows and nodes are dropped only beyond a margin that covers this
// and the rounding of a returned distance. `measure` then decides among the rest.
#include <algorithm>
#include <array>
#include <vector>

#include "backends/cpu/queue.hpp"

namespace nearmost::cpu {
namespace {

// Larger leaves make a shallower tree, and are read whole.
constexpr int64_t kLeafRows = 32;
// A node's widest column is judged by this many of its rows.
constexpr int64_t kSampleRows = 32;

double with_margin(double squares) { return squares * (1 + 0x1p-20) + 0x1p-1000; }

struct Keyed {
  double key;
  uint32_t row;
};

int widest_column(const double* values, int width, const Keyed* first, int64_t count) {
  int widest = 0;
  double extent = 0;
  for (int column = 0; column < width; ++column) {
    double low = kInfinity;
    double high = -kInfinity;
    for (int64_t i = 0; i < count; i += divide_up(count, kSampleRows)) {
      const double value = values[int64_t{first[i].row} * width + column];
      low = std::min(low, value);
      high = std::max(high, value);
    }
    widest = high - low > extent ? column : widest;
    extent = std::max(extent, high - low);
  }
  return widest;
}

class KdTree final : public Tree {
 public:
  KdTree(Queue& queue, const Matrix& rows, const Checkpoint& checkpoint);

  int64_t bytes() const override {
    return count_ * (width_ * int64_t{sizeof(double)} + int64_t{sizeof(uint32_t)});
  }

 private:
  friend class Descent;

  /// The rows before the middle of a node's are at most `value` in that column, and the others at
  /// least.
  struct Split {
    double value;
    int column;
  };

  /// Where the rows of a level's `node`-th node start.
  int64_t start_of(int level, int64_t node) const { return node * count_ >> level; }

  int64_t count_;
  int width_;
  int depth_ = 0;
  std::vector<Split> splits_;  ///< node i has the children 2i and 2i + 1, from 1
  Buffer columns_;             ///< float64 [width][count], in the leaves' order
  Buffer rows_;                ///< uint32: which row each is
};

KdTree::KdTree(Queue& queue, const Matrix& rows, const Checkpoint& checkpoint)
    : count_(rows.count),
      width_(static_cast<int>(rows.width)),
      columns_(queue.allocate(count_ * width_ * int64_t{sizeof(double)}, Use::kept)),
      rows_(queue.allocate(count_ * int64_t{sizeof(uint32_t)}, Use::kept)) {
  const Buffer wide = queue.allocate(count_ * width_ * int64_t{sizeof(double)}, Use::scratch);
  const Buffer room = queue.allocate(count_ * int64_t{sizeof(Keyed)}, Use::scratch);
  queue.convert({rows, {0, count_}, wide.get(), DType::float64, width_});
  const auto* values = static_cast<const double*>(wide.get());
  auto* order = static_cast<Keyed*>(room.get());
  for (int64_t row = 0; row < count_; ++row) order[row].row = row;

  while (divide_up(count_, int64_t{1} << depth_) > kLeafRows) ++depth_;
  splits_.resize(std::size_t{1} << depth_);
  for (int level = 0; level < depth_; ++level) {
    const auto split = [&](int64_t begin, int64_t end) {
      for (int64_t node = begin; node < end; ++node) {
        Keyed* first = order + start_of(level, node);
        Keyed* middle = order + start_of(level + 1, 2 * node + 1);
        Keyed* last = order + start_of(level, node + 1);
        const int column = widest_column(values, width_, first, last - first);
        for (Keyed* each = first; each != last; ++each)
          each->key = values[int64_t{each->row} * width_ + column];
        std::nth_element(first, middle, last, [](Keyed a, Keyed b) { return a.key < b.key; });
        splits_[(int64_t{1} << level) + node] = {middle->key, column};
      }
    };
    parallel_for(int64_t{1} << level, 10.0 * static_cast<double>(count_ >> level), split,
                 checkpoint);
  }
  const auto lay_out = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      static_cast<uint32_t*>(rows_.get())[i] = order[i].row;
      for (int column = 0; column < width_; ++column) {
        static_cast<double*>(columns_.get())[column * count_ + i] =
            values[int64_t{order[i].row} * width_ + column];
      }
    }
  };
  parallel_for(count_, 5, lay_out, checkpoint);
}

/// One query's way through a tree: the nearer child first, and the other if it could still matter.
class Descent {
 public:
  Descent(const KdTree& tree, const SegmentView& segment, const Batch& batch)
      : tree_(tree), first_row_(segment.first_row), batch_(batch), needed_(batch.needed()) {}

  void run(int64_t query) {
    values_ = batch_.values + query * batch_.padded_width;
    if (!std::all_of(values_, values_ + tree_.width_, [](double x) { return std::isfinite(x); }))
      return;
    number_ = batch_.queries[query];
    const double distance = batch_.worst(query).distance();
    limit_ =
        with_margin(batch_.formula.metric == Metric::euclidean ? distance * distance : distance);
    nearest_.clear();
    kept_.clear();
    gaps_.fill(0);
    visit(0, 0);

    drop_far_rows();
    if (limit_ < 0) {
      batch_.survivors.counts[query] = batch_.survivors.capacity + 1;
      return;
    }
    std::ranges::transform(kept_, batch_.chosen.of(query), [](Keyed each) { return each.row; });
    batch_.chosen.counts[query] = kept_.size();
  }

 private:
  void visit(int level, int64_t node) {
    if (level == tree_.depth_)
      return read(tree_.start_of(level, node), tree_.start_of(level, node + 1));
    const auto [value, column] = tree_.splits_[(int64_t{1} << level) + node];
    const double gap = values_[column] - value;
    const int64_t nearer = 2 * node + (gap < 0 ? 0 : 1);
    visit(level + 1, nearer);
    const double before = std::exchange(gaps_[column], gap * gap);
    double squares = 0;
    for (int i = 0; i < tree_.width_; ++i) squares += gaps_[i];
    if (squares <= limit_) visit(level + 1, nearer ^ 1);
    gaps_[column] = before;
  }

  void read(int64_t first, int64_t end) {
    std::array<double, kLeafRows> sums{};
    const auto* column = static_cast<const double*>(tree_.columns_.get()) + first;
    for (int i = 0; i < tree_.width_; ++i, column += tree_.count_) {
      const double own = values_[i];
      for (int64_t row = 0; row < end - first; ++row)
        sums[row] += (column[row] - own) * (column[row] - own);
    }
    const auto* rows = static_cast<const uint32_t*>(tree_.rows_.get()) + first;
    for (int64_t i = 0; i < end - first; ++i) {
      if (sums[i] <= limit_ && batch_.filter.admits(number_, first_row_ + rows[i]))
        keep({sums[i], rows[i]});
    }
    if (kept_.size() > 2 * std::size_t{batch_.chosen.capacity}) drop_far_rows();
  }

  void keep(Keyed row) {
    kept_.push_back(row);
    if (std::ssize(nearest_) < needed_) {
      nearest_.push_back(row.key);
      if (std::ssize(nearest_) < needed_) return;
      std::ranges::make_heap(nearest_);
    } else if (row.key < nearest_.front()) {
      replace_farthest(row.key);
    }
    limit_ = std::min(limit_, with_margin(nearest_.front()));
  }

  /// In one pass down the heap, where popping and pushing take two.
  void replace_farthest(double key) {
    int64_t place = 0;
    for (int64_t child = 1; child < needed_; place = child, child = 2 * child + 1) {
      child += child + 1 < needed_ && nearest_[child + 1] > nearest_[child] ? 1 : 0;
      if (nearest_[child] <= key) break;
      nearest_[place] = nearest_[child];
    }
    nearest_[place] = key;
  }

  /// If too many are left, the limit becomes negative, which ends the descent.
  void drop_far_rows() {
    std::erase_if(kept_, [&](Keyed each) { return each.key > limit_; });
    if (kept_.size() > batch_.chosen.capacity) limit_ = -1;
  }

  const KdTree& tree_;
  int64_t first_row_;
  const Batch& batch_;
  int64_t needed_;
  const double* values_ = nullptr;
  int64_t number_ = 0;
  double limit_ = 0;
  std::array<double, kWidestTree> gaps_{};  ///< squared, to the present node, by column
  std::vector<double> nearest_;             ///< a heap, once there are as many as are needed
  std::vector<Keyed> kept_;
};

}  // namespace

std::shared_ptr<const Tree> CpuQueue::plant(const Matrix& rows) {
  return std::make_shared<KdTree>(*this, rows, checkpoint_);
}

void CpuQueue::descend(const Tree& tree, const SegmentView& segment, const Batch& batch) {
  parallel(batch.queries.count,
           static_cast<double>((40 * batch.needed() + 300) * segment.rows.width) / 2,
           [&](int64_t begin, int64_t end) {
             Descent descent(static_cast<const KdTree&>(tree), segment, batch);
             for (int64_t query = begin; query < end; ++query) {
               if (!batch.has_overflowed(query)) descent.run(query);
               check_stop();
             }
           });
}

}  // namespace nearmost::cpu
