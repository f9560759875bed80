// The cost model that "auto" and `recommend` share.
#include "runtime/costs.hpp"

#include <algorithm>

#include "core/element.hpp"
#include "core/formula.hpp"
#include "runtime/devices.hpp"

namespace nearmost {
namespace {

// What a row costs besides its columns, in columns.
constexpr double kRowColumns = 64;
// Writing to pages of the host's that were never touched.
constexpr double kFreshByteSeconds = 6.5e-11;
// Of the host's, to wake its threads for a transfer, and of the GPU's.
constexpr double kCarrySteps = 14;
constexpr double kTransferSteps = 4;
// In less memory than this, a GPU could not even work in pieces.
constexpr int64_t kLeastRoom = int64_t{1} << 20;

double bytes_of(const Matrix& rows, double count) {
  return count * static_cast<double>(rows.width) * static_cast<double>(size_of(rows.dtype));
}

bool is_float64(DType dtype) { return result_type(dtype) == DType::float64; }

double tile_slowdown(DType dtype, Metric metric) {
  const double wide = is_float64(dtype) ? 2 : 1;
  return wide * (is_product_metric(metric) ? 1 : (metric == Metric::minkowski ? 32 : 2));
}

}  // namespace

Cost search_cost_of(const Matrix& rows, const Matrix& queries, int64_t k, Metric metric) {
  const auto count = static_cast<double>(rows.count);
  const auto asked = static_cast<double>(queries.count);
  const auto columns = static_cast<double>(rows.width + kPairColumns);
  const double terms = asked * count * columns;
  const double found = asked * std::min(static_cast<double>(k), count);
  const double bytes = bytes_of(rows, count);
  const Work exhaustive{.steps = 4,
                        .streamed = bytes,
                        .measured = asked * count * static_cast<double>(rows.width) *
                                    (metric == Metric::minkowski ? 32 : 1),
                        .ranked = found};
  const Work sieve{.steps = 20,
                   .encoded = count * (columns + kRowColumns),
                   .sieved = terms,
                   .measured = 8 * found * columns,
                   .ranked = 4 * found};
  const Work direct{.steps = 12,
                    .streamed = 2 * bytes,
                    .multiplied = terms * tile_slowdown(rows.dtype, metric),
                    .ranked = 2 * found};
  return {bytes + bytes_of(rows, asked), 12 * asked * static_cast<double>(k), exhaustive,
          is_product_metric(metric) ? sieve : direct,
          is_float64(common_type(rows.dtype, queries.dtype))};
}

Cost index_cost_of(const Matrix& rows, Metric metric) {
  constexpr int64_t kExpectedQueries = 10'000;
  constexpr double kExpectedSearches = 100;
  // The codes, and a graph's links beside them.
  constexpr double kHeldColumns = 160;
  Cost cost =
      search_cost_of(rows, rows.slice(0, std::min(rows.count, kExpectedQueries)), 10, metric);
  if (is_product_metric(metric)) {
    cost.held_share =
        std::min((static_cast<double>(rows.width) + kHeldColumns) / bytes_of(rows, 1), 1.0);
  }
  cost.readings = kExpectedSearches;
  return cost;
}

Cost assignment_cost_of(const Matrix& rows, int64_t k, double passes) {
  const auto count = static_cast<double>(rows.count);
  const auto columns = static_cast<double>(rows.width + kPairColumns);
  const double bytes = bytes_of(rows, count);
  return {bytes,
          12 * count,
          {.steps = 10 + 6 * passes,
           .streamed = bytes * (2 + passes / 4),
           .encoded = count * (columns + kRowColumns),
           .sieved = passes * count * static_cast<double>(round_up(k, kTileRows)) *
                     (columns + kRowColumns),
           .ranked = passes * count / 8},
          {},
          is_float64(rows.dtype),
          1,
          passes};
}

Cost pairs_cost_of(const Matrix& a, const Matrix& b, Metric metric) {
  const DType dtype = common_type(a.dtype, b.dtype);
  const auto a_rows = static_cast<double>(a.count);
  const auto b_rows = static_cast<double>(b.count);
  const auto width = static_cast<double>(a.width);
  const double bytes = bytes_of(a, a_rows) + bytes_of(b, b_rows);
  const double result = a_rows * b_rows * static_cast<double>(size_of(result_type(dtype)));
  return {bytes,
          result,
          {.steps = 4,
           .streamed = bytes + result,
           .encoded = (a_rows + b_rows) * width / 2,
           .multiplied = a_rows * b_rows * width * tile_slowdown(dtype, metric)},
          {},
          is_float64(dtype)};
}

Cost streaming_cost_of(double bytes, DType dtype) {
  return {bytes, 0, {.steps = 1, .streamed = bytes}, {}, is_float64(dtype)};
}

Estimate estimate(const Cost& cost, Memory memory, Backend& backend) {
  const Rates rates = backend.rates();
  Estimate estimate{
      backend.name(), rates.start_seconds, 0,
      std::min(rates.seconds(cost.work), rates.seconds(cost.other_way.value_or(cost.work)))};
  if (memory == Memory::host()) estimate.compute_seconds += cost.result_bytes * kFreshByteSeconds;
  if (!can_take(backend, cost)) estimate.compute_seconds = kInfinity;
  if (backend.memory() == memory) return estimate;

  const Rates far = (memory == Memory::host() ? backend : backend_of(memory)).rates();
  // The host's threads carry each byte to a pinned buffer, one of them if there are few bytes.
  const double bytes = cost.input_bytes + cost.result_bytes;
  const double carrying =
      backend_of(Memory::host()).rates().seconds({.steps = kCarrySteps, .streamed = bytes});
  estimate.transfer_seconds =
      std::max(bytes / far.link, carrying) + kTransferSteps * far.together.steps;
  const int64_t room = backend.pool().limit().value_or(backend.traits().total_bytes);
  if (cost.input_bytes * cost.held_share > static_cast<double>(room))
    estimate.transfer_seconds *= cost.readings;
  if (room < kLeastRoom) estimate.compute_seconds = kInfinity;
  return estimate;
}

Backend& quickest_for(const Cost& cost, Memory memory) {
  Backend* quickest = &backend_of(memory);
  if (!can_take(*quickest, cost)) return backend_of(Memory::host());
  if (memory != Memory::host()) return *quickest;
  double least = estimate(cost, memory, *quickest).seconds();
  for (Backend* gpu : least > kLeastStartSeconds ? gpus() : gpus_found_so_far()) {
    const double seconds = estimate(cost, memory, *gpu).seconds();
    if (gpu->rates().is_software || !(seconds < least)) continue;
    quickest = gpu;
    least = seconds;
  }
  return *quickest;
}

}  // namespace nearmost
