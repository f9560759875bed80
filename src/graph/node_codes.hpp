// The codes on which a graph is walked, and their memory.
#pragma once

#include "backends/walking.hpp"
#include "runtime/call.hpp"

namespace nearmost {

struct OwnedCodes {
  NodeCodes view{};  ///< with no codes where walks read the rows
  Buffer centre{};
  Buffer codes{};
  Buffer doubtful{};
};

bool is_walked_on_codes(Metric metric, int64_t width);

/// The rows have been checked.
OwnedCodes encode_nodes(Call& call, const Matrix& rows, Metric metric);

/// For `rows`, of which `old` has the first `known`, in the same frame if that can be.
OwnedCodes codes_after_adding(Call& call, const OwnedCodes& old, const Matrix& rows, int64_t known);

OwnedCodes keeping(Call& call, const OwnedCodes& old, const std::vector<int64_t>& kept);

}  // namespace nearmost
