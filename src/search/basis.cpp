// Finds a sample's leading directions by orthogonal iteration, and mixes them into a basis.
#include "search/basis.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>

#include "ops/frame.hpp"

namespace nearmost {
namespace {

// More steps come nearer to the principal components, and take longer.
constexpr int kSteps = 2;

/// Of each row of `a` with each row of `b`.
Floats products(Call& call, const Matrix& a, const Matrix& b, const Method& method = {}) {
  Floats result{a.count, b.count};
  call.queue().pairwise({{a}, {b}, result.values.data(), b.count}, method, Scope::all);
  return result;
}

std::vector<double> own_products(Call& call, const Matrix& rows) {
  std::vector<double> result(rows.count * rows.count);
  call.queue().pairwise({{rows}, {rows}, result.data(), rows.count, true}, {.float64_sums = true},
                        Scope::all);
  return result;
}

/// Rows as they are placed, but of one length, so that no outlier rules. Under dot, some are placed
/// as queries are.
Floats placed_sample(Call& call, const SegmentView& segment) {
  const Frame& frame = segment.frame;
  const int64_t padded_width = round_up(frame.width, kColumnPadding);
  std::vector<double> sample = weighted_sample(
      call, segment.rows, 1, {kBasisRows, segment.rows.count / kBasisRows}, frame.metric);
  Floats placed{kBasisRows, frame.width};
  for (int64_t line = 0; line < kBasisRows; ++line) {
    const std::span row(&sample[line * padded_width], frame.width);
    const bool is_centred = centres_queries(frame.metric) || line % 4 != 0;
    for (int64_t i = 0; i < frame.width; ++i)
      row[i] = (row[i] - (is_centred ? frame.centre[i] : 0)) * frame.unit;
    const double squares = std::transform_reduce(row.begin(), row.end(), row.begin(), 0.0);
    if (!is_moderate(squares)) continue;
    std::ranges::transform(
        row, &placed.values[line * frame.width],
        [weight = 1 / std::sqrt(squares)](double x) { return static_cast<float>(x * weight); });
  }
  return placed;
}

/// Gram and Schmidt's result, by elimination on the rows' products. A row that adds nothing to
/// those before it becomes zero.
Floats orthonormal(Call& call, const Floats& rows) {
  constexpr double kLeastNewShare = 1e-12;
  const int64_t count = rows.count;
  const std::vector<double> given = own_products(call, rows.rows());
  std::vector<double> left = given;
  std::vector<double> steps(count * count);
  Floats weights{count, count};
  for (int64_t i = 0; i < count; ++i) {
    const double pivot = left[i * count + i];
    if (!(pivot > kLeastNewShare * given[i * count + i])) continue;
    steps[i * count + i] = 1;
    for (int64_t j = i + 1; j < count; ++j) {
      const double share = left[i * count + j] / pivot;
      for (int64_t at = j; at < count; ++at) left[j * count + at] -= share * left[i * count + at];
      for (int64_t at = 0; at <= i; ++at) steps[j * count + at] -= share * steps[i * count + at];
    }
    for (int64_t at = 0; at <= i; ++at)
      weights.values[i * count + at] = static_cast<float>(steps[i * count + at] / std::sqrt(pivot));
  }
  return products(call, weights.rows(), rows.columns());
}

/// At least the factor by which the rows can lengthen a vector, by Gershgorin's theorem.
double greatest_stretch(Call& call, const Matrix& rows) {
  const std::vector<double> all = own_products(call, rows);
  double most = 1;
  for (auto row = all.begin(); row != all.end(); row += rows.count) {
    most = std::max(most, std::transform_reduce(row, row + rows.count, 0.0, std::plus(),
                                                [](double x) { return std::abs(x); }));
  }
  return std::sqrt(most);
}

}  // namespace

Floats leading_directions(Call& call, const SegmentView& segment, int64_t count) {
  const Floats sample = placed_sample(call, segment);
  Floats directions{0, 0};
  for (int step = 0; step < kSteps; ++step) {
    const Matrix last =
        step == 0 ? sample.rows().slice(0, count, kBasisRows / count) : directions.rows();
    const Floats shares = products(call, last, sample.rows());
    directions = orthonormal(call, products(call, shares.rows(), sample.columns()));
  }
  return orthonormal(call, directions);
}

Floats basis_from(Call& call, const Matrix& directions) {
  // Hartley's matrix is orthogonal, and its entries are alike in size. Rounding it, and then the
  // result, each adds at most 2^-24 sqrt(count) to the stretch.
  const auto count = static_cast<double>(directions.count);
  const double factor = (1 - 0x1p-22 * std::sqrt(count)) / greatest_stretch(call, directions);
  std::vector<float> wave(directions.count);
  for (int64_t i = 0; i < directions.count; ++i) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(i) / count;
    wave[i] = static_cast<float>((std::cos(angle) + std::sin(angle)) * factor / std::sqrt(count));
  }
  Floats mixing{directions.count, directions.count};
  for (int64_t i = 0; i < std::ssize(mixing.values); ++i)
    mixing.values[i] = wave[i / mixing.count * (i % mixing.count) % mixing.count];
  const Matrix columns{directions.data,  directions.dtype, directions.width, directions.count, 1,
                       directions.stride};
  return products(call, columns, mixing.rows(), {.float64_sums = true});
}

}  // namespace nearmost
