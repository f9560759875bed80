// k-means, with every row assigned to its exact nearest centre.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "nearmost/array.hpp"
#include "nearmost/call.hpp"
#include "nearmost/metric.hpp"
#include "nearmost/search.hpp"

namespace nearmost {

enum class Init : std::uint8_t { kmeans_plus_plus, random };

/// "k-means++" or "random".
Init parse_init(std::string_view name);

struct KMeansOptions {
  /// euclidean, sqeuclidean, which only squares `distances`, or cosine, for centres of unit length.
  Metric metric = Metric::euclidean;
  /// Or the first centres: [k, width], or [batch, k, width].
  std::variant<Init, ArrayView> init = Init::kmeans_plus_plus;
  std::optional<ArrayView> weights{};  ///< [rows], or [batch, rows]
  /// Trains on at most this many rows, and still labels them all.
  std::optional<std::int64_t> max_samples{};
  std::int64_t n_init = 1;  ///< starts, of which the one with the least inertia is kept
  std::int64_t max_iter = 300;
  /// It stops once the centres' squared shifts add up to at most this times the columns' mean
  /// variance.
  double tol = 1e-4;
  std::uint64_t seed = 0;
  Path path = Path::automatic;
  CallOptions call{};
};

struct KMeansOutcome {
  double inertia = 0;  ///< the weighted sum of squared distances, or of cosine distances
  std::int64_t iterations = 0;
  bool converged = false;
};

/// For a batch, each array has the batch as its first axis, and the outcome is that of all
/// `problems` together: their sum, their most, and whether all converged.
struct KMeansFit : KMeansOutcome {
  Array centers;    ///< [k, width]; float32, or float64 if the data is
  Array labels;     ///< int64: each row's nearest centre, the lowest of any that tie
  Array distances;  ///< from each row to that centre
  Array counts;     ///< int64: the rows with each label
  std::vector<KMeansOutcome> problems;
  Metric metric = Metric::euclidean;
  Stats stats;

  /// The labels of other rows.
  Array predict(const ArrayView& rows, const CallOptions& options = {}) const;
};

/// `data` is [rows, width], or [batch, rows, width] for that many separate problems.
KMeansFit kmeans(const ArrayView& data, std::int64_t k, const KMeansOptions& options = {});

/// Each row's nearest centre, as `KMeansFit::predict` gives it, for centres kept without their fit.
Array nearest_centers(const ArrayView& rows, const ArrayView& centers,
                      Metric metric = Metric::euclidean, const CallOptions& options = {});

}  // namespace nearmost
