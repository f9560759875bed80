// The directions in which a segment's rows vary most, from which its sketches' basis is made.
#pragma once

#include <vector>

#include "backends/encoding.hpp"
#include "runtime/call.hpp"

namespace nearmost {

/// Rows of float32 on the host, where the call's device must be too.
struct Floats {
  int64_t count;
  int64_t width;
  std::vector<float> values = std::vector<float>(count * width);

  Matrix rows() const { return {values.data(), DType::float32, count, width, width}; }
  Matrix columns() const { return {values.data(), DType::float32, width, count, 1, width}; }
};

/// The sample from which directions are found.
inline constexpr int64_t kBasisRows = 2048;

/// Nearly the first principal components of the placed rows, in order. Any directions give right
/// answers; good ones give tight bounds. The segment has at least kBasisRows rows.
Floats leading_directions(Call& call, const SegmentView& segment, int64_t count);

/// A basis, by columns, that spans the same space as `directions` and lengthens no row. Its own
/// rows take equal shares of the variance, so that one scale suits them all.
Floats basis_from(Call& call, const Matrix& directions);

}  // namespace nearmost
