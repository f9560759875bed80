// recommend: what the cost model says of a call, before it is made.
#include <algorithm>
#include <array>
#include <format>

#include "core/names.hpp"
#include "runtime/costs.hpp"
#include "runtime/devices.hpp"

namespace nearmost {
namespace {

enum class Operation : uint8_t { knn, index, kmeans, pairwise, pool };

Cost cost_of(Operation operation, const Workload& workload) {
  const Matrix rows{nullptr, workload.dtype, workload.rows, workload.dim};
  const Matrix queries{nullptr, workload.dtype, workload.queries.value_or(workload.rows),
                       workload.dim};
  switch (operation) {
    case Operation::knn:
      return search_cost_of(rows, queries, workload.k, workload.metric);
    case Operation::index:
      return index_cost_of(rows, workload.metric);
    case Operation::kmeans:
      return assignment_cost_of(rows, workload.k, kExpectedIterations + 1);
    case Operation::pairwise:
      return pairs_cost_of(rows, queries, workload.metric);
    default:
      return streaming_cost_of(static_cast<double>(rows.count) * static_cast<double>(rows.width) *
                                   static_cast<double>(size_of(rows.dtype)),
                               rows.dtype);
  }
}

std::string table_of(const Recommendation& advice) {
  std::string table = "device      start, s  transfer, s   compute, s     total, s";
  for (const Estimate& each : advice.estimates) {
    table += std::format("\n{:8}{:12.3g}{:13.3g}{:13.3g}{:13.3g}{}", each.device,
                         each.start_seconds, each.transfer_seconds, each.compute_seconds,
                         each.seconds(), each.device == advice.device ? "  <- chosen" : "");
  }
  return table;
}

}  // namespace

Recommendation recommend(std::string_view operation, const Workload& workload) {
  constexpr int64_t kLargest = int64_t{1} << 48;
  const auto kind = parse_name<Operation>("operation", operation,
                                          std::array{"knn", "index", "kmeans", "pairwise", "pool"});
  for (const auto& [name, value] : {std::pair{"rows", workload.rows},
                                    {"dim", workload.dim},
                                    {"queries", workload.queries.value_or(0)},
                                    {"k", workload.k}}) {
    if (value < 0 || value > kLargest)
      throw ValueError(message(name, " is ", value, "; pass a count from 0 to 2^48"));
  }
  const Cost cost = cost_of(kind, workload);
  const Memory memory = backend_named(workload.data_on).memory();
  Recommendation advice{{}, {estimate(cost, memory, backend_of(Memory::host()))}, {}};
  for (Backend* gpu : gpus()) advice.estimates.push_back(estimate(cost, memory, *gpu));
  advice.device = quickest_for(cost, memory).name();
  advice.plan = table_of(advice);
  return advice;
}

}  // namespace nearmost
