// Chooses the centre and the unit about which rows are encoded or multiplied.
#pragma once

#include <memory>

#include "backends/encoding.hpp"
#include "runtime/call.hpp"

namespace nearmost {

struct OwnedFrame {
  Frame frame;
  std::shared_ptr<double> centre;
};

/// Judges from a small sample, and is not misled by a few outliers. Any frame gives right answers;
/// a good one gives tight bounds.
OwnedFrame choose_frame(Call& call, const Matrix& rows, Metric metric, Use use);

}  // namespace nearmost
