// The cost model that "auto" and `recommend` share: the work of each kind of call, and its time on
// a device.
#pragma once

#include <vector>

#include "backends/backend.hpp"
#include "core/matrix.hpp"

namespace nearmost {

struct Cost {
  double input_bytes = 0;
  double result_bytes = 0;
  Work work{};
  std::optional<Work> other_way{};  ///< a device takes the quicker
  bool is_float64 = false;          ///< set only by the functions below
  /// A GPU that cannot hold this share of the input is sent all of it `readings` times.
  double held_share = 1;
  double readings = 1;
};

/// Only the matrices' shapes and types are read.
Cost search_cost_of(const Matrix& rows, const Matrix& queries, int64_t k, Metric metric);
/// An index's use is unknown, so it is planned for many queries.
Cost index_cost_of(const Matrix& rows, Metric metric);
Cost assignment_cost_of(const Matrix& rows, int64_t k, double passes);
Cost pairs_cost_of(const Matrix& a, const Matrix& b, Metric metric);
Cost streaming_cost_of(double bytes, DType dtype);

/// Nothing tells how soon k-means will converge, so it is planned for this many iterations.
inline constexpr int64_t kExpectedIterations = 30;

inline bool can_take(const Backend& backend, const Cost& cost) {
  return !cost.is_float64 || backend.rates().has_float64;
}

/// For arrays that are in `memory`, where the results go too.
Estimate estimate(const Cost& cost, Memory memory, Backend& backend);

/// The device that "auto" takes. A job that could not gain from a GPU loads no driver.
Backend& quickest_for(const Cost& cost, Memory memory);

}  // namespace nearmost
