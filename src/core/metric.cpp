// The names of the metrics, and their parameter.
#include "nearmost/metric.hpp"

#include <array>
#include <utility>

#include "core/formula.hpp"
#include "core/names.hpp"

namespace nearmost {
namespace {

constexpr auto kNames = std::to_array<std::string_view>(
    {"euclidean", "sqeuclidean", "cosine", "dot", "manhattan", "chebyshev", "minkowski", "hamming",
     "jaccard", "bit_hamming", "bit_jaccard"});

constexpr auto kAliases = std::to_array<std::pair<std::string_view, Metric>>({
    {"l2", Metric::euclidean},
    {"squared_euclidean", Metric::sqeuclidean},
    {"cos", Metric::cosine},
    {"ip", Metric::dot},
    {"inner_product", Metric::dot},
    {"dot_product", Metric::dot},
    {"l1", Metric::manhattan},
    {"cityblock", Metric::manhattan},
    {"linf", Metric::chebyshev},
});

}  // namespace

Metric parse_metric(std::string_view name) {
  const std::string lower = lower_case(name);
  for (const auto& [alias, metric] : kAliases) {
    if (alias == lower) return metric;
  }
  return parse_name<Metric>("metric", name, kNames);
}

std::string_view name_of(Metric metric) { return kNames.at(std::to_underlying(metric)); }

Formula formula_of(Metric metric, std::optional<double> p) {
  if (metric != Metric::minkowski) {
    if (p)
      throw ValueError(
          message("p is ", *p, " but the metric is ", name_of(metric), "; only minkowski takes p"));
    return {metric};
  }
  const double power = p.value_or(2);
  if (!(power >= 1)) throw ValueError(message("p is ", power, "; minkowski needs at least 1"));
  if (power == 1) return {Metric::manhattan, power};
  if (power == 2) return {Metric::euclidean, power};
  if (power == kInfinity) return {Metric::chebyshev, power};
  return {metric, power};
}

}  // namespace nearmost
