// Range search: every row within a radius, from exact searches that keep nothing beyond it.
#pragma once

#include <functional>

#include "nearmost/search.hpp"
#include "search/request.hpp"

namespace nearmost {

/// Runs an exact search for the queries with these numbers, which ascend.
using FindSome = std::function<void(const ExactSearch&, const std::vector<int64_t>&)>;

/// At most `most` rows a query. `start` is told of each block of the queries before `find` is asked
/// for any of them. It leaves `stats` to the caller.
RangeResult find_within(Call& call, const Request& request, const OwnRows& own, double radius,
                        int64_t most, const VisitSearch& start, const FindSome& find);

}  // namespace nearmost
