// The names of the metrics.
#include "nearmost/metric.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/message.hpp"
#include "nearmost/error.hpp"

namespace nearmost {
namespace {

// A metric's own name comes before its aliases.
constexpr auto kNames = std::to_array<std::pair<std::string_view, Metric>>({
    {"euclidean", Metric::euclidean},
    {"l2", Metric::euclidean},
    {"sqeuclidean", Metric::sqeuclidean},
    {"squared_euclidean", Metric::sqeuclidean},
    {"cosine", Metric::cosine},
    {"cos", Metric::cosine},
    {"dot", Metric::dot},
    {"ip", Metric::dot},
    {"inner_product", Metric::dot},
    {"dot_product", Metric::dot},
});

}  // namespace

Metric parse_metric(std::string_view name) {
  const std::string lower = lower_case(name);
  for (const auto& [known, metric] : kNames) {
    if (known == lower) return metric;
  }
  throw ValueError(
      message("metric '", name, "' is unknown; use euclidean, sqeuclidean, cosine or dot"));
}

std::string_view name_of(Metric metric) {
  return std::find_if(kNames.begin(), kNames.end(),
                      [&](const auto& entry) { return entry.second == metric; })
      ->first;
}

}  // namespace nearmost
