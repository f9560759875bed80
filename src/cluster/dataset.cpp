// The rows and the centres of a batch of k-means problems, on a call's device.
#include "cluster/dataset.hpp"

#include <algorithm>
#include <cmath>

#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "ops/frame.hpp"

namespace nearmost {
namespace {

Resident zeros(Call& call, DType dtype, int64_t count, int64_t width) {
  const int64_t bytes = bytes_of({count, width}, dtype);
  Buffer values = call.queue().allocate(bytes, Use::scratch);
  call.queue().fill(values.get(), 0, bytes);
  return {{values.get(), dtype, count, width, width}, values};
}

}  // namespace

void Dataset::place_in(Call& call, const OwnedFrames& frames) {
  const auto on_device = call.upload(frames.frames);
  rows.frames = on_device.get();
  rows.frame_centres = frames.centres.get();
  owners.insert(owners.end(), {frames.centres, on_device});
}

void Dataset::scale_weights(const Range& given) {
  constexpr int kLargestPower = 1022;
  is_weighted = true;
  if (given.largest == 0) return;
  weights.scale = std::ldexp(1.0, std::min(-std::ilogb(given.largest) - 1, kLargestPower));
  least_weight = given.smallest * weights.scale;
}

Dataset make_dataset(Call& call, std::string_view name, const Resident& rows, int64_t problems,
                     Metric metric, int64_t first_row) {
  Dataset data;
  data.formula = clustering_formula(metric);
  const int64_t count = rows.matrix.count / problems;
  const Inspected inspected =
      inspect(call, {name, rows.matrix, first_row, count}, data.formula.metric, Use::scratch);
  data.rows = {rows.matrix, problems, count};
  data.range = inspected.range;
  data.weights.units = inspected.terms.get();
  data.owners = {rows.owner, inspected.terms};
  data.place_in(call,
                choose_frames(call, rows.matrix, problems, data.formula.metric, Use::scratch));
  return data;
}

Range range_of_weights(Call& call, NamedRows column) {
  column.if_negative = "a weight must be 0 or more";
  return inspect(call, column, Metric::euclidean, Use::scratch).range;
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
