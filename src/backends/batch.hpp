// A batch of queries part-way through a search, as the primitives pass it to each other.
#pragma once

#include "backends/bounds.hpp"
#include "backends/encoding.hpp"
#include "backends/pairs.hpp"
#include "core/distance.hpp"
#include "core/matrix.hpp"

namespace nearmost {

/// Findings that stay on the device until the caller next waits for it.
struct Status {
  static constexpr uint64_t kNone = ~uint64_t{0};

  uint64_t first_bad_converted = kNone;  ///< the lowest row that `convert` could not copy
  uint64_t first_bad_id = kNone;         ///< the lowest id whose row is not finite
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

/// A survivor and its promise, while `shortlist` ranks it.
struct alignas(16) Ranked {
  Survivor survivor;
  float promise;
  uint32_t row;
};

/// The ids that a query may not return, by the query's number in the whole call.
struct Exclusions {
  Matrix ids{};            ///< int64; may have no columns
  int64_t own_first = -1;  ///< if not negative, query i is the row with id `own_first + i`

  NEARMOST_SHARED int64_t per_query() const { return ids.width + (own_first >= 0 ? 1 : 0); }

  /// Wider rows of ids are sorted. Reading narrower ones through costs no more than a distance.
  static constexpr int64_t kWidestUnsorted = 2048;

  NEARMOST_SHARED bool is_among_sorted(int64_t query, int64_t id) const {
    const auto* sorted = ids.row<int64_t>(query);
    const int64_t place = count_below(sorted, ids.width, id);
    return place < ids.width && sorted[place] == id;
  }

  NEARMOST_SHARED bool is_own(int64_t query, int64_t id) const {
    return own_first >= 0 && id == own_first + query;
  }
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

  NEARMOST_SHARED const Neighbor& worst(int64_t query) const { return best[query * k + k - 1]; }

  /// Among this many rows, at least k may be returned.
  NEARMOST_SHARED int64_t needed() const { return k + exclusions.per_query(); }

  NEARMOST_SHARED float limit(const Frame& frame, int64_t query) const {
    return limit_of(frame, encoded[query], worst(query).distance());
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

  /// How many of a query's `alive` survivors `shortlist` chooses. A long list is measured whole
  /// to make room for the next round.
  NEARMOST_SHARED uint32_t to_choose(uint32_t alive, bool all) const {
    const bool whole = all || alive <= needed() || alive > survivors.capacity / 4;
    return whole ? alive : static_cast<uint32_t>(needed());
  }
};

/// A block of a distance matrix, of a batch against the rows from `first_row` on.
struct Sift {
  Pairs pairs;
  int64_t first_row = 0;
  bool is_exact = false;  ///< whether its entries are the canonical distances

  /// The greatest entry that could beat `worst`. Blocks come in the order of their ids, so a row
  /// that could only tie would lose.
  template <class Entry>
  NEARMOST_SHARED Entry bar(double worst) const {
    constexpr double kMargin = 1 + 2e-5;  // twice a tile's error
    constexpr double kUnderflow = sizeof(Entry) == 4 ? 0x1p-147 : 0x1p-1070;
    if (worst == 0) return -1;
    if (is_exact && worst < kInfinity) return std::nextafter(static_cast<Entry>(worst), Entry{0});
    return static_cast<Entry>(worst * kMargin + kUnderflow);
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

/// Which rows `measure` takes: each query's chosen ones, or else a run, which for query number i
/// starts at `first + i * shift`.
struct RowChoice {
  bool chosen = true;
  int64_t first = 0;
  int64_t count = 0;
  int64_t shift = 0;
};

/// Where `report` writes: `columns` places of each query's line, in arrays with `stride` places a
/// line.
struct Report {
  void* distances = nullptr;  ///< may be null
  int64_t* ids = nullptr;     ///< may be null
  int64_t stride = 0;
  int64_t first_column = 0;
  int64_t columns = 0;
  int64_t* overflowed = nullptr;  ///< the list that `Status::overflowed` counts

  NEARMOST_SHARED void write(const Batch& batch, int64_t query, int64_t column) const {
    const Neighbor neighbor =
        column < batch.k ? batch.best[query * batch.k + column] : Neighbor::none();
    const int64_t place = batch.queries[query] * stride + first_column + column;
    if (ids != nullptr) ids[place] = static_cast<int64_t>(neighbor.id);
    if (distances == nullptr) return;
    if (batch.float64_result) {
      static_cast<double*>(distances)[place] = neighbor.distance();
    } else {
      static_cast<float*>(distances)[place] = static_cast<float>(neighbor.distance());
    }
  }
};

}  // namespace nearmost
