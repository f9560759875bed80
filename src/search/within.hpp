// Range search: every row within a radius, from exact searches that keep nothing beyond it.
#pragma once

#include <functional>

#include "nearmost/index.hpp"
#include "search/request.hpp"

namespace nearmost {

/// Runs an exact search for the queries with these numbers, which ascend.
using FindSome = std::function<void(const ExactSearch&, const std::vector<int64_t>&)>;

/// At most `most` rows a query. It leaves `stats` to the caller.
RangeResult find_within(Call& call, const LoadedSearch& loaded, double radius, int64_t most,
                        const FindSome& find);

}  // namespace nearmost
