// Runs a row-wise map over rows of any length.
#pragma once

#include "runtime/call.hpp"

namespace nearmost {

/// `b` is only for dot.
void map_rows(Call& call, RowMap::Kind kind, const Matrix& a, const Matrix& b, void* out);

}  // namespace nearmost
