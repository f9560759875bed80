// Chooses the centre and the unit about which rows are encoded or multiplied.
#pragma once

#include <memory>
#include <vector>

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

/// The rows by which a frame is chosen: `count` of each part, each `step` after the last.
struct FrameSample {
  int64_t count;
  int64_t step;
};

FrameSample frame_sample(const Matrix& rows, int64_t parts);

/// In float64, padded to kColumnPadding and weighted as the metric asks, with zeros for what is not
/// finite.
std::vector<double> weighted_sample(Call& call, const Matrix& rows, int64_t parts,
                                    FrameSample taken, Metric metric);

struct OwnedFrames {
  std::vector<Frame> frames;
  std::shared_ptr<double> centres;
};

/// One for each of `parts` equal runs of the rows.
OwnedFrames choose_frames(Call& call, const Matrix& rows, int64_t parts, Metric metric, Use use);

}  // namespace nearmost
