// Each row's nearest neighbours, from the exact engine: among all rows, or those of its partition.
#pragma once

#include <memory>

#include "core/random.hpp"
#include "runtime/call.hpp"

namespace nearmost {

/// The stretch of a call's progress that a step may fill.
struct Stretch {
  double first = 0;
  double length = 0;

  double at(double share) const { return first + share * length; }
  Stretch part(double from, double to) const { return {at(from), (to - from) * length}; }
};

/// [rows][length] on the device, as Linking takes them.
std::shared_ptr<uint32_t> find_lists(Call& call, const Matrix& rows, Formula formula, int length,
                                     Random random, Stretch progress);

}  // namespace nearmost
