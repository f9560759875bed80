// How a search will run: pure functions of its shapes and of the device's model.
#pragma once

#include <vector>

#include "backends/backend.hpp"
#include "nearmost/search.hpp"

namespace nearmost {

struct Problem {
  int64_t queries = 0;
  int64_t rows = 0;
  int64_t width = 0;
  int64_t k = 0;         ///< from 1 to the number of rows, or 1 if there are none
  int64_t excluded = 0;  ///< about this many of a query's nearest rows may not be returned
  Metric metric = Metric::euclidean;

  int64_t needed() const { return k + excluded; }
};

/// Never `automatic`. `must_encode` says that the rows have no codes yet.
Path choose_path(Path asked, const Problem& problem, const Traits& traits, bool must_encode);

/// Whether, on the sieve's path, a k-d tree would be quicker than codes, its building included.
/// `problem.queries` may be kCountless.
bool tree_pays(const Problem& problem, const Traits& traits);
inline constexpr int64_t kCountless = INT64_MAX;

/// The path for queries that the sieve cannot narrow down.
Path path_without_sieve(const Problem& problem, const Traits& traits);

/// Each batch of queries meets each segment in rounds of growing size. A round's limit comes from
/// the rows before it, so about k * (growth - 1) true neighbours pass in each.
struct Plan {
  Path path;
  int64_t batch_queries;
  int64_t capacity;  ///< of each query's lists
  int64_t first_round;
  int64_t growth;
  double pair_seconds;  ///< the rough time of one query against one row
};

Plan plan_for(Path path, const Problem& problem, const Traits& traits);

/// For a search that fills lists of at most `capacity` rows by other means. Only one on codes can
/// overflow.
Plan plan_for_lists(bool on_codes, const Problem& problem, int64_t capacity, int64_t most_queries,
                    const Traits& traits);

/// For one that then sweeps `problem`'s rows too, with a limit that is already tight.
Plan plan_for_lists_and_rows(bool on_codes, const Problem& problem, int64_t capacity,
                             int64_t most_queries, const Traits& traits);

/// For a radius, or a segment after the first, where the limit is likely to be tight already.
Plan hastened(Plan plan, int64_t needed);

/// Roughly, of one canonical distance to a row that is not in a cache.
double measuring_seconds(Metric metric, int64_t width, const Traits& traits);

/// Roughly, among rows that are encoded.
double exact_seconds(const Problem& problem, const Traits& traits);

/// Where each round ends, in a segment of `units` runs of `unit_rows` rows.
std::vector<int64_t> round_ends(const Plan& plan, int64_t units, int64_t unit_rows);

}  // namespace nearmost
