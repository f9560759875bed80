// Centres in groups of near ones, with each row's bound on its gap to each group.
#pragma once

#include <optional>
#include <vector>

#include "cluster/dataset.hpp"

namespace nearmost {

class Grouping {
 public:
  /// None unless the device uses groups, and they are worth their memory here.
  static std::optional<Grouping> of(Call& call, const Points& rows, const Points& centres,
                                    Metric metric);

  const CentreGroups& groups() const { return groups_; }
  /// By a centre's place.
  const uint32_t* seats() const { return seats_.get(); }

  /// Loosens every row's bounds by the centres' shifts.
  void note(Call& call, const float* shifts);
  /// Whether the next pass is to go by groups. While few are passed over, fewer and fewer do, and
  /// only to renew the marks.
  bool pays(Call& call, const Gaps* gaps, int64_t rows);

 private:
  Grouping(Call& call, const Points& rows, const Points& centres, Metric metric, int64_t size);

  std::vector<uint32_t> members_;
  std::vector<float> travels_;
  CentreGroups groups_;
  int64_t resting_ = 1;  ///< the marks say nothing yet
  int64_t last_rest_ = 0;
  std::shared_ptr<uint32_t> seats_;
  std::shared_ptr<float> travels_on_device_;
  std::vector<Buffer> owners_;
};

}  // namespace nearmost
