// A batch of queries part-way through a search, as the primitives pass it to each other.
#pragma once

#include "backends/bounds.hpp"
#include "backends/encoding.hpp"
#include "backends/filter.hpp"
#include "backends/pairs.hpp"
#include "core/distance.hpp"
#include "core/matrix.hpp"

namespace nearmost {

/// Findings that stay on the device until the caller next waits for it.
struct Status {
  static constexpr uint64_t kNone = ~uint64_t{0};

  uint64_t first_bad_converted = kNone;  ///< the lowest row that `convert` could not copy
  uint64_t first_bad_row = kNone;        ///< the lowest row that is not finite
  uint64_t rows_measured = 0;
  uint64_t overflowed = 0;
  uint64_t hops = 0;
  uint64_t rows_compared = 0;
};

/// One list for each query. A count goes on past the capacity; the items do not.
template <class T>
struct Lists {
  T* items = nullptr;
  uint32_t* counts = nullptr;
  uint32_t capacity = 0;

  NEARMOST_SHARED T* of(int64_t query) const { return items + query * capacity; }
};

/// A row that passed the sieve's first test.
struct alignas(8) Survivor {
  int32_t product;
  uint32_t slot;
};

/// A survivor and its gap, while `shortlist` ranks it.
struct alignas(16) Ranked {
  Survivor survivor;
  GapRange gap;
};

/// What `shortlist` is to choose. The *promising* survivors are the needed ones with the least
/// upper bounds, which also lower the query's ceiling.
struct Shortlisting {
  enum class Choice : uint8_t { none, promising, all };

  bool takes_all = false;
  /// If the ceiling alone leaves no more than this many, they all wait for a later round.
  uint32_t most_waiting = 0;
  bool is_last = false;  ///< if so, all that the ceiling leaves are chosen
  /// Only on a sketch's codes, whose upper bounds rank rows but prove nothing: a query with more
  /// rows to measure than this overflows.
  uint32_t most_on_sketch = 0;
};

/// Rows flow from list to list: sieve -> survivors -> shortlist -> chosen -> measure -> found ->
/// select -> best. On the direct path, scan or sift fills `chosen`.
///
/// A query whose survivors outgrow their list has *overflowed*. Its count then stays above the
/// capacity, no primitive does more for it, and `report` hands it back.
struct Batch {
  Selection queries;  ///< their numbers in the whole call
  int64_t k = 0;
  Formula formula;
  bool float64_result = false;
  Exclusions exclusions;
  Filter filter;
  Neighbor bound = Neighbor::none();  ///< no row beyond it is kept

  int64_t padded_width = 0;
  double* values = nullptr;  ///< [queries, padded_width], as given
  float* placed = nullptr;   ///< [queries, padded_width], on the direct path
  int8_t* codes = nullptr;   ///< on the sieve's path, in the back end's own layout
  EncodedQuery* encoded = nullptr;
  double* entries = nullptr;  ///< room for [queries, capacity] of a distance matrix, for `sift`

  Lists<Survivor> survivors;
  Lists<uint32_t> chosen;
  Lists<Neighbor> found;
  Neighbor* best = nullptr;  ///< [queries, k], sorted
  Status* status = nullptr;

  /// What a row must beat.
  NEARMOST_SHARED Neighbor worst(int64_t query) const {
    const Neighbor last = best[query * k + k - 1];
    return last < bound ? last : bound;
  }

  /// Among this many rows that the filter admits, at least k may be returned.
  NEARMOST_SHARED int64_t needed() const { return k + exclusions.per_query(); }

  /// The same, among any rows.
  NEARMOST_SHARED int64_t copies_needed() const { return needed() + filter.most_hidden; }

  NEARMOST_SHARED float limit(const Frame& frame, int64_t query) const {
    const float measured = limit_of(frame, encoded[query], worst(query).distance());
    return smaller(measured, encoded[query].ceiling);
  }

  NEARMOST_SHARED bool has_overflowed(int64_t query) const {
    return survivors.counts[query] > survivors.capacity;
  }

  NEARMOST_SHARED Gate gate(const Frame& frame, int64_t query) const {
    if (query >= queries.count || has_overflowed(query)) return Gate::closed();
    return gate_of(frame.metric, encoded[query], limit(frame, query));
  }

  /// `found` is empty while `shortlist` runs, and lends it room.
  NEARMOST_SHARED Ranked* ranking_room(int64_t query) const {
    static_assert(sizeof(Ranked) == sizeof(Neighbor));
    return reinterpret_cast<Ranked*>(found.of(query));
  }

  /// Whether `shortlist` has promising ones to find among so many survivors, or takes them all.
  NEARMOST_SHARED bool is_ranked(uint32_t alive, const Shortlisting& how) const {
    return !how.takes_all && alive > needed();
  }

  /// Once the ceiling has left so many. A long list is measured whole, to make room for a round.
  NEARMOST_SHARED Shortlisting::Choice choice_among(uint32_t left, const Shortlisting& how) const {
    if (how.is_last || left > survivors.capacity / 4) return Shortlisting::Choice::all;
    return left > how.most_waiting ? Shortlisting::Choice::promising : Shortlisting::Choice::none;
  }
};

/// A block of a distance matrix, of a batch against the rows from `first_row` on.
struct Sift {
  Pairs pairs;
  int64_t first_row = 0;
  bool is_exact = false;   ///< whether its entries are the canonical distances
  bool ids_ascend = true;  ///< whether rows come in the order of their ids

  /// The greatest entry that could beat `worst`.
  template <class Entry>
  NEARMOST_SHARED Entry bar(const Neighbor& worst) const {
    const double distance = worst.distance();
    const bool do_ties_lose = ids_ascend && worst.id != Neighbor::none().id;
    if (do_ties_lose && distance == 0) return -1;
    if (do_ties_lose && is_exact) return std::nextafter(static_cast<Entry>(distance), Entry{0});
    return static_cast<Entry>(widened<Entry>(distance));
  }

  /// The same, where the worst is a row with this entry.
  template <class Entry>
  NEARMOST_SHARED Entry bar_over(Entry entry) const {
    return is_exact ? entry : static_cast<Entry>(widened<Entry>(widened<Entry>(entry)));
  }

  /// By twice a tile's error, and by what underflow may take.
  template <class Entry>
  NEARMOST_SHARED static double widened(double distance) {
    constexpr double kUnderflow = sizeof(Entry) == 4 ? 0x1p-147 : 0x1p-1070;
    return distance * (1 + 2e-5) + kUnderflow;
  }

  /// A doubt stays.
  template <class Entry>
  NEARMOST_SHARED static bool keeps(Entry entry, Entry bar) {
    return !(entry > bar);
  }
};

struct TileRange {
  int64_t first = 0;
  int64_t count = 0;
};

struct RowSpan {
  int64_t first = 0;
  int64_t count = 0;
};

/// Which rows `measure` takes: each query's chosen ones, or else a run, which for query number i
/// starts at `first + i * shift`. With `spans`, it is a run of that query's span of the rows, or of
/// the `listed` ones.
struct RowChoice {
  bool chosen = true;
  int64_t first = 0;
  int64_t count = 0;
  int64_t shift = 0;
  const int64_t* listed = nullptr;
  const RowSpan* spans = nullptr;  ///< by the query's number, or else by its place in the batch
  bool are_spans_by_place = false;

  NEARMOST_SHARED Selection run_of(int64_t place, int64_t number) const {
    if (spans == nullptr) return {first + number * shift, count};
    const RowSpan span = spans[are_spans_by_place ? place : number];
    return {span.first + first, larger(smaller(span.count - first, count), int64_t{0}), listed};
  }
};

/// Where `report` writes: `columns` places of each query's line, in arrays with `stride` places a
/// line.
struct Report {
  void* distances = nullptr;  ///< may be null
  int64_t* ids = nullptr;     ///< may be null
  int64_t stride = 0;
  int64_t first_column = 0;
  int64_t columns = 0;
  int64_t* overflowed = nullptr;   ///< the list that `Status::overflowed` counts
  const int64_t* lines = nullptr;  ///< by the query's number; null where that is its line

  NEARMOST_SHARED void write(const Batch& batch, int64_t query, int64_t column) const {
    write(column < batch.k ? batch.best[query * batch.k + column] : Neighbor::none(),
          batch.float64_result, Selection{0, 0, lines}[batch.queries[query]], column);
  }

  NEARMOST_SHARED void write(const Neighbor& neighbor, bool float64_result, int64_t line,
                             int64_t column) const {
    const int64_t place = line * stride + first_column + column;
    if (ids != nullptr) ids[place] = static_cast<int64_t>(neighbor.id);
    if (distances == nullptr) return;
    if (float64_result) {
      static_cast<double*>(distances)[place] = neighbor.distance();
    } else {
      static_cast<float*>(distances)[place] = static_cast<float>(neighbor.distance());
    }
  }
};

}  // namespace nearmost
