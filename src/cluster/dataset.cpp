// The rows and the centres of a batch of k-means problems, on a call's device.
#include "cluster/dataset.hpp"

#include <algorithm>
#include <cmath>
#include <queue>

#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "ops/frame.hpp"

namespace nearmost {
namespace {

constexpr int64_t kCheckpointRows = 65536;

std::vector<int64_t> list_taken(Call& call, const std::vector<bool>& is_taken) {
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < std::ssize(is_taken); ++row) {
    if (is_taken[row]) rows.push_back(row);
    if (row % kCheckpointRows == 0) call.advance(0);
  }
  return rows;
}

/// Each row waits a random time, at the rate of its weight, and the first to finish are taken.
std::vector<int64_t> choose_by_race(Call& call, std::span<const double> rates, int64_t count,
                                    Random random) {
  std::priority_queue<std::pair<double, int64_t>> leaders;
  std::vector<bool> is_taken(rates.size());
  for (int64_t row = 0; row < std::ssize(rates); ++row) {
    if (row % kCheckpointRows == 0) call.advance(0);
    const double time =
        rates[row] > 0 ? -std::log1p(-random.at(row).uniform()) / rates[row] : kInfinity;
    if (row >= count) {
      if (time >= leaders.top().first) continue;
      is_taken[leaders.top().second] = false;
      leaders.pop();
    }
    leaders.emplace(time, row);
    is_taken[row] = true;
  }
  return list_taken(call, is_taken);
}

Matrix weights_column(const Dataset& data) {
  return {data.weights.values, DType::float64, data.rows.values.count, 1, 1};
}

Resident zeros(Call& call, DType dtype, int64_t count, int64_t width) {
  const int64_t bytes = bytes_of({count, width}, dtype);
  Buffer values = call.queue().allocate(bytes, Use::scratch);
  call.queue().fill(values.get(), 0, bytes);
  return {{values.get(), dtype, count, width, width}, values};
}

}  // namespace

Dataset make_dataset(Call& call, std::string_view name, const Resident& rows, int64_t problems,
                     Metric metric) {
  Dataset data;
  data.formula.metric = metric == Metric::cosine ? metric : Metric::euclidean;
  const int64_t count = rows.matrix.count / problems;
  const Inspected inspected =
      inspect(call, {.name = name, .rows = rows.matrix, .problem_rows = count}, data.formula.metric,
              Use::scratch);
  const OwnedFrames frames =
      choose_frames(call, rows.matrix, problems, data.formula.metric, Use::scratch);
  const auto on_device = call.upload(frames.frames);
  data.rows = {rows.matrix, problems, count, on_device.get(), frames.centres.get()};
  data.range = inspected.range;
  data.weights.units = inspected.terms.get();
  data.owners = {rows.owner, inspected.terms, frames.centres, on_device};
  return data;
}

void add_weights(Call& call, Dataset& data, const Resident& weights) {
  constexpr int kLargestPower = 1022;
  data.weights.values = static_cast<const double*>(weights.matrix.data);
  data.owners.push_back(weights.owner);
  const NamedRows named{.name = "weights",
                        .rows = weights_column(data),
                        .problem_rows = data.rows.count,
                        .if_negative = "a weight must be 0 or more"};
  const Range range = inspect(call, named, Metric::euclidean, Use::scratch).range;
  if (range.largest == 0) return;
  data.weights.scale = std::ldexp(1.0, std::min(-std::ilogb(range.largest) - 1, kLargestPower));
  data.least_weight = range.smallest * data.weights.scale;
}

// Floyd's method, which draws only `count` numbers.
std::vector<int64_t> choose_evenly(Call& call, int64_t rows, int64_t count, Random random) {
  std::vector<bool> is_taken(rows);
  for (int64_t last = rows - count; last < rows; ++last) {
    const int64_t drawn = random.at(last).below(last + 1);
    is_taken[is_taken[drawn] ? last : drawn] = true;
    if (last % kCheckpointRows == 0) call.advance(0);
  }
  return list_taken(call, is_taken);
}

std::vector<int64_t> choose_rows(Call& call, const Dataset& data, int64_t count, Random random,
                                 bool by_weight) {
  const Points& rows = data.rows;
  std::vector<double> rates =
      call.download(data.weights.values, data.weights.values != nullptr ? rows.values.count : 0);
  for (double& rate : rates) rate = by_weight || rate == 0 ? rate * data.weights.scale : 1;
  std::vector<int64_t> chosen;
  for (int64_t problem = 0; problem < rows.problems; ++problem) {
    const int64_t first = rows.number(problem, 0);
    const std::vector<int64_t> taken =
        rates.empty() ? choose_evenly(call, rows.count, count, random.at(problem))
                      : choose_by_race(call, std::span(rates).subspan(first, rows.count), count,
                                       random.at(problem));
    for (const int64_t row : taken) chosen.push_back(first + row);
  }
  return chosen;
}

Dataset sample_of(Call& call, const Dataset& data, int64_t count, Random random) {
  const auto listed = call.upload(choose_rows(call, data, count, random, false));
  const Selection selection{0, data.rows.problems * count, listed.get()};
  Dataset sample = make_dataset(call, "data", gather(call, data.rows.values, selection),
                                data.rows.problems, data.formula.metric);
  if (data.weights.values != nullptr)
    add_weights(call, sample, gather(call, weights_column(data), selection));
  return sample;
}

Centres::Centres(Call& call, const Dataset& data, int64_t count)
    : Centres(data,
              zeros(call, data.centre_type(), data.rows.problems * count, data.rows.values.width)) {
}

Centres::Centres(const Dataset& data, Resident values)
    : points_{values.matrix, data.rows.problems, values.matrix.count / data.rows.problems,
              data.rows.frames, data.rows.frame_centres},
      owner_(std::move(values.owner)) {}

void Centres::copy_rows(Call& call, const Matrix& rows, const std::vector<int64_t>& sources) {
  points_.live = nullptr;
  const auto on_device = call.upload(sources);
  call.queue().update_centres({.centres = points_, .rows = rows, .sources = on_device.get()});
}

void Centres::set_live(Call& call, const std::vector<int32_t>& live) {
  live_ = call.upload(live);
  points_.live = live_.get();
}

}  // namespace nearmost
