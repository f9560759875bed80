// What pairwise and matmul share: the shape, cost and method of all pairs of two sets of rows.
#pragma once

#include <algorithm>

#include "ops/route.hpp"
#include "runtime/choice.hpp"

namespace nearmost {

// Up to this many terms, a tile's set-up costs more than it saves.
inline constexpr double kTinyJob = 8192;

/// The axes of `a` and `b` that count rows. A vector has none.
inline Shape shape_of_pairs(const ArrayView& a, const ArrayView& b) {
  Shape shape(a.shape.begin(), a.shape.end() - 1);
  shape.insert(shape.end(), b.shape.begin(), b.shape.end() - 1);
  return shape;
}

inline double terms_of(const Matrix& a, const Matrix& b) {
  return static_cast<double>(a.count) * static_cast<double>(b.count) * static_cast<double>(a.width);
}

inline Job job_for(Job job, const Matrix& a, const Matrix& b, Metric metric) {
  job.cost = pairs_cost_of(a, b, metric);
  job.may_repeat = true;
  job.total = a.count;
  return job;
}

inline bool wants_tiles(const Call& call, Metric metric, const Matrix& a, const Matrix& b) {
  return terms_of(a, b) > kTinyJob &&
         !suits_pairs(metric, std::min(a.count, b.count), a.width, call.traits());
}

}  // namespace nearmost
