// A metric with its parameter, as kernels take it.
#pragma once

#include <optional>
#include <type_traits>

#include "core/portable.hpp"
#include "nearmost/metric.hpp"

namespace nearmost {

struct Formula {
  Metric metric = Metric::euclidean;
  double p = 0;  ///< minkowski's, also where that became another metric; else 0
};

/// Checks `p`. Minkowski's special cases become the metrics that have kernels of their own.
Formula formula_of(Metric metric, std::optional<double> p);

NEARMOST_SHARED constexpr bool is_euclidean(Metric metric) {
  return metric == Metric::euclidean || metric == Metric::sqeuclidean;
}

/// Whether the distance follows from inner products, so that the sieve can bound it.
NEARMOST_SHARED constexpr bool is_product_metric(Metric metric) {
  return is_euclidean(metric) || metric == Metric::cosine || metric == Metric::dot;
}

NEARMOST_SHARED constexpr bool is_bit_metric(Metric metric) {
  return metric == Metric::bit_hamming || metric == Metric::bit_jaccard;
}

template <Metric Kind>
using MetricConstant = std::integral_constant<Metric, Kind>;

/// Calls `visit` with the metric as a constant. Metrics with the same sums share one.
NEARMOST_EITHER_SIDE
template <class Visit>
NEARMOST_SHARED auto with_metric(Metric metric, Visit visit) {
  switch (metric) {
    case Metric::cosine:
      return visit(MetricConstant<Metric::cosine>());
    case Metric::dot:
      return visit(MetricConstant<Metric::dot>());
    case Metric::manhattan:
      return visit(MetricConstant<Metric::manhattan>());
    case Metric::chebyshev:
    case Metric::minkowski:
      return visit(MetricConstant<Metric::chebyshev>());
    case Metric::hamming:
      return visit(MetricConstant<Metric::hamming>());
    case Metric::jaccard:
      return visit(MetricConstant<Metric::jaccard>());
    case Metric::bit_hamming:
    case Metric::bit_jaccard:
      return visit(MetricConstant<Metric::bit_jaccard>());
    case Metric::euclidean:
    case Metric::sqeuclidean:
      break;
  }
  return visit(MetricConstant<Metric::euclidean>());
}

}  // namespace nearmost
