// The rows and the centres of a batch of k-means problems, on a call's device.
#include "cluster/dataset.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "ops/frame.hpp"

namespace nearmost {
namespace {

/// Floyd's method, which draws only `count` numbers.
void choose_evenly(int64_t first, int64_t rows, int64_t count, Random random,
                   std::vector<int64_t>& chosen) {
  std::vector<bool> is_taken(rows);
  const auto start = std::ssize(chosen);
  for (int64_t last = rows - count; last < rows; ++last) {
    const int64_t drawn = random.at(last).below(last + 1);
    const int64_t row = is_taken[drawn] ? last : drawn;
    is_taken[row] = true;
    chosen.push_back(first + row);
  }
  std::sort(chosen.begin() + start, chosen.end());
}

/// Each row waits a random time, at the rate of its weight, and the first to finish are taken.
void choose_by_race(int64_t first, std::span<const double> rates, int64_t count, Random random,
                    std::vector<int64_t>& chosen) {
  std::vector<std::pair<double, int64_t>> times;
  for (int64_t row = 0; row < std::ssize(rates); ++row) {
    const double wait = -std::log1p(-random.at(row).uniform());
    times.emplace_back(rates[row] > 0 ? wait / rates[row] : kInfinity, first + row);
  }
  std::nth_element(times.begin(), times.begin() + count - 1, times.end());
  const auto start = std::ssize(chosen);
  for (int64_t i = 0; i < count; ++i) chosen.push_back(times[i].second);
  std::sort(chosen.begin() + start, chosen.end());
}

Resident gather(Call& call, const Matrix& rows, const Selection& selection) {
  Buffer copy =
      call.queue().allocate(bytes_of({selection.count, rows.width}, rows.dtype), Use::scratch);
  call.queue().convert({rows, selection, copy.get(), rows.dtype, rows.width});
  return {{copy.get(), rows.dtype, selection.count, rows.width, rows.width}, copy};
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
  data.rows = {rows.matrix, problems, count, on_device.get()};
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

std::vector<int64_t> choose_rows(Call& call, const Dataset& data, int64_t count, Random random,
                                 bool by_weight) {
  const Points& rows = data.rows;
  std::vector<double> rates =
      call.download(data.weights.values, data.weights.values != nullptr ? rows.values.count : 0);
  for (double& rate : rates) rate = by_weight || rate == 0 ? rate * data.weights.scale : 1;
  std::vector<int64_t> chosen;
  for (int64_t problem = 0; problem < rows.problems; ++problem) {
    const int64_t first = rows.number(problem, 0);
    if (rates.empty()) {
      choose_evenly(first, rows.count, count, random.at(problem), chosen);
    } else {
      choose_by_race(first, std::span(rates).subspan(first, rows.count), count, random.at(problem),
                     chosen);
    }
    call.advance(0);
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
              data.rows.frames},
      owner_(std::move(values.owner)) {}

void Centres::copy_rows(Call& call, const Matrix& rows, const std::vector<int64_t>& sources) {
  const auto on_device = call.upload(sources);
  call.queue().update_centres({.centres = points_, .rows = rows, .sources = on_device.get()});
}

void Centres::set_live(Call& call, const std::vector<int32_t>& live) {
  live_ = call.upload(live);
  points_.live = live_.get();
}

}  // namespace nearmost
