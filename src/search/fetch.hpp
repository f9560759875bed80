// Measures a batch's chosen rows, wherever the rows are.
#pragma once

#include "backends/batch.hpp"
#include "runtime/call.hpp"

namespace nearmost {

/// If the segment's rows are afar, only the chosen ones are read or brought, and the filter must
/// already have admitted them.
void measure_chosen(Call& call, const SegmentView& segment, const Batch& batch);

}  // namespace nearmost
