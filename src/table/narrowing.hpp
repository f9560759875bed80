// Brings new rows to an index's own type, without losing a value.
#pragma once

#include "runtime/staging.hpp"

namespace nearmost {

/// As `copy_into`, for any stored type. Throws, naming the first value that the type cannot hold.
void copy_exactly(Call& call, const Input& input, DType dtype, void* to);

}  // namespace nearmost
