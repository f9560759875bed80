// Fills a distance matrix block by block.
#pragma once

#include "ops/route.hpp"
#include "runtime/output.hpp"

namespace nearmost {

/// Both sides are on the call's device, and have one type. They may be pieces of longer ones.
struct DistanceMatrix {
  Side a;
  Side b;
  Formula formula;
  double sign = 1;
  bool is_symmetric = false;
  bool only_enqueues = false;
  Route route;
  int64_t first_row = 0;
  int64_t first_column = 0;
  int64_t all_rows = a.rows.count;
  int64_t all_columns = b.rows.count;
};

/// Scratch stays bounded, and a result on another device is sent there a block at a time. Of a
/// symmetric one, only the upper triangle is sure to be filled.
void fill_matrix(Call& call, const DistanceMatrix& matrix, Output& output);

}  // namespace nearmost
