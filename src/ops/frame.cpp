// Chooses the centre and the unit about which rows are encoded or multiplied.
#include "ops/frame.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "backends/bounds.hpp"
#include "runtime/afar.hpp"

namespace nearmost {
namespace {

// A power of three. The centre's error then adds about 2% to the rows' norms.
constexpr int64_t kSampleRows = 81;
// The sample is handled on the host, so wide rows get a smaller one. It may take this many times
// more before it has too few rows to be robust.
constexpr int64_t kSampleValues = 65536;
constexpr int64_t kRobustRows = 9;
constexpr int64_t kRobustAllowance = 64;
// Keeps the unit and its inverse finite.
constexpr int kLargestPower = 1000;

/// Each column's median of medians of three: nearly as robust as the median, with no sorting.
std::vector<double> middle_of(std::span<const double> sample, std::size_t width) {
  if (sample.size() == width) return {sample.begin(), sample.end()};
  const std::size_t third = sample.size() / 3;
  std::vector<double> medians(third);
  for (std::size_t i = 0; i < third; ++i) {
    const double low = std::min(sample[third + i], sample[2 * third + i]);
    const double high = std::max(sample[third + i], sample[2 * third + i]);
    medians[i] = std::min(std::max(sample[i], low), high);
  }
  return middle_of(medians, width);
}

/// The median, over the rows that are not at the centre, of their largest offset from it; or 0.
double spread_of(std::span<const double> sample, const std::vector<double>& centre) {
  std::vector<double> peaks;
  for (std::size_t start = 0; start < sample.size(); start += centre.size()) {
    std::array<double, kColumnPadding> lanes{};  // a single maximum would be one long chain
    for (std::size_t first = 0; first < centre.size(); first += lanes.size()) {
      for (std::size_t i = 0; i < lanes.size(); ++i)
        lanes[i] = std::max(lanes[i], std::abs(sample[start + first + i] - centre[first + i]));
    }
    const double peak = *std::ranges::max_element(lanes);
    if (peak > 0) peaks.push_back(peak);
  }
  std::ranges::sort(peaks);
  return peaks.empty() ? 0 : peaks[(peaks.size() - 1) / 2];
}

}  // namespace

FrameSample frame_sample(const Matrix& rows, int64_t parts) {
  const int64_t part_rows = rows.count / parts;
  int64_t count = kSampleRows;
  while (count > part_rows ||
         (count > 1 && parts * count * round_up(rows.width, kColumnPadding) >
                           kSampleValues * (count > kRobustRows ? 1 : kRobustAllowance)))
    count /= 3;
  return {count, part_rows / count};
}

std::vector<double> weighted_sample(Call& call, const Matrix& rows, int64_t parts,
                                    FrameSample taken, Metric metric) {
  const auto [count, step] = taken;
  const int64_t padded_width = round_up(rows.width, kColumnPadding);
  const int64_t size = parts * count * padded_width;
  const RowAxes axes{2, {count, parts}, {step * rows.stride, rows.count / parts * rows.stride}};
  std::vector<double> sample =
      at_rows(call, rows, [&, lines = parts * count](Call& reader, const Matrix& near) {
        const auto room = reader.allocate<double>(size, Use::scratch);
        const auto ignored = reader.make_status();  // the survey names bad rows
        reader.queue().convert(
            {near, {0, lines}, room.get(), DType::float64, padded_width, ignored.get(), axes});
        return reader.download(room.get(), size);
      });

  for (int64_t start = 0; start < size; start += padded_width) {
    const std::span row(&sample[start], padded_width);
    const double weight =
        metric == Metric::cosine
            ? unit_weight(std::inner_product(row.begin(), row.end(), row.begin(), 0.0), row.data(),
                          padded_width)
            : 1;
    for (double& value : row) value = is_finite(value * weight) ? value * weight : 0;
  }
  return sample;
}

OwnedFrames choose_frames(Call& call, const Matrix& rows, int64_t parts, Metric metric, Use use) {
  const int64_t padded_width = round_up(rows.width, kColumnPadding);
  const std::vector<double> samples =
      weighted_sample(call, rows, parts, frame_sample(rows, parts), metric);
  const int64_t sample_size = std::ssize(samples) / parts;
  OwnedFrames chosen;
  std::vector<double> centres;
  for (auto first = samples.begin(); first != samples.end(); first += sample_size) {
    const std::span sample(first, first + sample_size);
    const std::vector<double> centre = middle_of(sample, padded_width);
    const double centre_peak = spread_of(centre, std::vector<double>(padded_width));
    const double spread = spread_of(sample, centre);
    const double size = spread > 0 ? spread : centre_peak;
    const int power = size > 0 ? std::clamp(std::ilogb(size), -kLargestPower, kLargestPower) : 0;
    const double centre_norm = centre_peak * std::sqrt(static_cast<double>(rows.width));
    chosen.frames.push_back({metric, rows.width, nullptr, centre_norm, std::ldexp(1.0, -power)});
    centres.insert(centres.end(), centre.begin(), centre.end());
  }
  chosen.centres = call.upload(centres, use);
  for (int64_t part = 0; part < parts; ++part)
    chosen.frames[part].centre = chosen.centres.get() + part * padded_width;
  return chosen;
}

OwnedFrame choose_frame(Call& call, const Matrix& rows, Metric metric, Use use) {
  const OwnedFrames chosen = choose_frames(call, rows, 1, metric, use);
  return {chosen.frames[0], chosen.centres};
}

}  // namespace nearmost
