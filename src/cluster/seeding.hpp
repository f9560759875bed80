// Where centres start, and where those of empty clusters start again.
#pragma once

#include <vector>

#include "cluster/population.hpp"

namespace nearmost {

/// Greedy k-means++. With fewer distinct rows than centres, the spare ones repeat the first. It
/// spoils the labels.
void seed_greedily(Call& call, Population& population, Centres& centres, Random random);

void seed_at_random(Call& call, Population& population, Centres& centres, Random random);

/// Gives empty clusters new centres, by k-means++ on the rows' present costs.
class Reseeder {
 public:
  Reseeder(Call& call, Population& population, Random random);

  /// `census` and `shifts` are those of the last move. Says by problem whether any centre changed.
  std::vector<bool> reseed(const std::vector<Census>& census, const float* shifts,
                           Centres& centres);

 private:
  Call& call_;
  Population& population_;
  Random random_;
  /// A problem that is no better than when it was last reseeded has nothing to gain from it.
  std::vector<double> last_totals_;
};

}  // namespace nearmost
