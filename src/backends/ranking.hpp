// Top-k of rows of scores, as kernels see it.
#pragma once

#include <cmath>
#include <type_traits>

#include "backends/maps.hpp"
#include "core/distance.hpp"

namespace nearmost {

template <class Real>
using KeyFor = std::conditional_t<sizeof(Real) == 8, uint64_t, uint32_t>;

/// An integer that is lower for a better score. NaN is the largest score, and the zeros are equal.
template <class Real>
NEARMOST_SHARED KeyFor<Real> rank_key(Real score, bool largest) {
  using Key = KeyFor<Real>;
  constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
  const auto bits = score == 0 ? Key{0} : from_bits<Key>(score);
  const Key rising = std::isnan(score) ? ~Key{0} : ((bits & kSign) != 0 ? ~bits : bits | kSign);
  return largest ? ~rising : rising;
}

template <class Real>
NEARMOST_SHARED Real score_of(KeyFor<Real> key, bool largest) {
  using Key = KeyFor<Real>;
  constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
  const Key rising = largest ? ~key : key;
  return from_bits<Real>((rising & kSign) != 0 ? rising ^ kSign : ~rising);
}

/// Writes the best score of each group of `group` adjacent columns.
struct GroupBest {
  Matrix scores;
  bool largest = true;
  int64_t group = 0;  ///< a power of two, at least 16
  void* best = nullptr;

  NEARMOST_SHARED int64_t groups() const { return divide_up(scores.width, group); }
};

/// Writes each row's k best scores and their columns, ties by the lower column.
struct Top {
  Matrix scores;
  bool largest = true;
  int64_t k = 0;  ///< at most the number of candidates
  /// If not null, the candidates are only each row's k listed groups of 2^group_shift columns.
  const int64_t* groups = nullptr;
  int group_shift = 0;
  void* values = nullptr;  ///< if null, the columns may come in any order
  int64_t* columns = nullptr;
  int64_t places = 0;  ///< to write in each row; those past k are padded
  int64_t stride = 0;  ///< of a row of the results
  /// If set, the place before `columns` holds an earlier result, and only worse scores count.
  bool continues = false;

  template <class T>
  NEARMOST_SHARED Neighbor item(int64_t row, int64_t column) const {
    return {rank_key<RealFor<T>>(value_of(scores.row<T>(row)[column]), largest),
            static_cast<uint64_t>(column)};
  }

  /// The best item that counts.
  template <class T>
  NEARMOST_SHARED Neighbor first_item(int64_t row) const {
    if (!continues) return {0, 0};
    const Neighbor last = item<T>(row, columns[row * stride - 1]);
    return {last.key, last.id + 1};
  }

  NEARMOST_SHARED int64_t candidates() const {
    return groups != nullptr ? k << group_shift : scores.width;
  }

  /// May be past the end of the row, in its last group.
  NEARMOST_SHARED int64_t column_in_groups(int64_t row, int64_t candidate) const {
    return (groups[row * k + (candidate >> group_shift)] << group_shift) +
           (candidate & ((int64_t{1} << group_shift) - 1));
  }

  /// A column of -1 pads.
  template <class T>
  NEARMOST_SHARED void write(int64_t row, int64_t place, int64_t column) const {
    using Real = RealFor<T>;
    columns[row * stride + place] = column;
    if (values == nullptr) return;
    const auto worst = static_cast<Real>(largest ? -kInfinity : kInfinity);
    static_cast<Real*>(values)[row * stride + place] =
        column < 0 ? worst : static_cast<Real>(value_of(scores.row<T>(row)[column]));
  }
};

}  // namespace nearmost
