// How k-means will run: pure functions of its shapes and of the device's model.
#pragma once

#include <optional>

#include "backends/backend.hpp"
#include "cluster/dataset.hpp"
#include "nearmost/search.hpp"

namespace nearmost {

struct AssignPlan {
  std::optional<Assigning> kernel;  ///< with none, the search engine takes every row
  double row_seconds;               ///< roughly

  Path path() const;
};

/// `is_one_pass` says that the rows are labelled only once, so that their codes are not reused.
AssignPlan plan_assignment(Path asked, bool is_one_pass, const Points& rows, int64_t k,
                           Metric metric, const Traits& traits);

struct PoolPlan {
  int pool;
  int trials;
};

/// For seeding k centres among `rows` rows.
PoolPlan plan_pool(int64_t rows, int64_t k);

/// Wide enough to sum every row of a problem, and to lose nothing that a centre could show.
FixedPoint fixed_point_for(const Dataset& data);

}  // namespace nearmost
