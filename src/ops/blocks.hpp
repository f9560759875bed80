// Fills a distance matrix block by block.
#pragma once

#include "ops/route.hpp"
#include "runtime/output.hpp"

namespace nearmost {

/// Both sides are on the call's device, and have one type.
struct DistanceMatrix {
  Side a;
  Side b;
  Formula formula;
  double sign = 1;
  bool is_symmetric = false;
  bool only_enqueues = false;
  Route route;
};

/// Scratch stays bounded, and a result on another device is sent there a block at a time.
void fill_matrix(Call& call, const DistanceMatrix& matrix, Output& output);

}  // namespace nearmost
