// How the columns of a block of pairs are cut: into chains, and for few, long rows into spans.
#pragma once

#include <algorithm>
#include <cmath>

#include "backends/pairs.hpp"

namespace nearmost::cpu {

/// The columns that are summed in registers. A product whose ending cancels needs fewer.
inline int64_t chain_for(const Method& method) {
  return method.step == Step::product && method.ending.of_totals != 0 ? 32 : 128;
}

/// Few, long rows are cut into spans of columns, which threads share. The cut depends on the shapes
/// alone, as the last bits then do.
class Spans {
 public:
  Spans(const Pairs& pairs, const Method& method)
      : pairs_(pairs),
        method_(method),
        entries_(pairs.a.rows.count * pairs.b.rows.count),
        length_(pairs.a.rows.width <= 8 * kLongest ? kLongest / 8 : kLongest),
        count_(divide_up(pairs.a.rows.width, length_)) {}

  int64_t count() const { return count_; }
  int64_t entries() const { return entries_; }
  double terms() const { return static_cast<double>(length_ * entries_); }

  bool pay() const {
    constexpr int64_t kMostTiles = 4;
    return method_.step != Step::bits && count_ > 1 && pairs_.all_tiles() <= kMostTiles;
  }

  template <class Kernel>
  void sum(int64_t span, Kernel kernel, double* sums) const {
    const int64_t first = span * length_;
    const int64_t columns = std::min(length_, pairs_.a.rows.width - first);
    Method method = method_;
    if (method.centre != nullptr) method.centre += first;
    method.ending = {};
    const Pairs part{.a = {pairs_.a.rows.slice_columns(first, columns), pairs_.a.terms},
                     .b = {pairs_.b.rows.slice_columns(first, columns), pairs_.b.terms},
                     .entries = sums,
                     .stride = pairs_.b.rows.count,
                     .float64_entries = true,
                     .all_rows = pairs_.all_rows,
                     .all_columns = pairs_.all_columns};
    kernel(part, method, Rectangle{0, 0, pairs_.a.rows.count, pairs_.b.rows.count},
           chain_for(method_));
  }

  /// Joins the sums of some spans, in order, to those of the spans before.
  void join(const double* sums, int64_t spans, double* totals) const {
    for (int64_t span = 0; span < spans; ++span) {
      std::transform(totals, totals + entries_, sums + span * entries_, totals,
                     [&](double a, double b) {
                       return method_.step == Step::largest ? std::max(a, b) : a + b;
                     });
    }
  }

  void end(const double* sums) const {
    method_.ending.with_kind([&](auto form) {
      const Ender<form.value, double> ender(method_.ending);
      for (int64_t i = 0; i < pairs_.a.rows.count; ++i) {
        for (int64_t j = 0; j < pairs_.b.rows.count; ++j) {
          const double entry = ender(sums[i * pairs_.b.rows.count + j],
                                     pairs_.a.terms_of(i).total + pairs_.b.terms_of(j).total);
          pairs_.write(i, j, entry);
          if (std::isnan(entry) && method_.ending.has_doubts && pairs_.doubts != nullptr)
            ++pairs_.doubts_in(i / kTileRows, j / kTileRows);
        }
      }
    });
  }

 private:
  static constexpr int64_t kLongest = 8192;  ///< that sums in float32

  const Pairs& pairs_;
  const Method& method_;
  int64_t entries_;
  int64_t length_;
  int64_t count_;
};

}  // namespace nearmost::cpu
