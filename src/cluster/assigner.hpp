// Keeps each row's label exact as the centres move, with as little work as its bounds allow.
#pragma once

#include <vector>

#include "cluster/dataset.hpp"
#include "cluster/grouping.hpp"
#include "cluster/plan.hpp"

namespace nearmost {

class Assigner {
 public:
  /// `labels` is room for every row's, on the call's device.
  Assigner(Call& call, const Dataset& data, Path path, int64_t* labels, bool is_one_pass = false);

  const int64_t* labels() const { return assignment_.labels; }

  /// Owes nothing to earlier labels.
  void label_all(const Centres& centres);
  void label_all_zero();

  /// Zeroed, for the update that moves the centres.
  Census* start_census();
  /// Lists the rows whose labels that update may have changed, and reads the census.
  const std::vector<Census>& screen(const Centres& centres, const float* shifts);
  void label_listed(const Centres& centres);

  void measure(const Centres& centres, const Residuals& residuals);

 private:
  void label(const Centres& centres, bool takes_listed, int64_t most_rows);
  void encode(Assigning kernel);
  void add_codes(Points& points, std::vector<Buffer>& owners);
  void search(int64_t problem, const Selection& rows, Path path);
  void read_census();

  Call& call_;
  Path path_;
  bool is_one_pass_;
  Assignment assignment_;
  std::optional<Grouping> grouping_;  ///< from the first shift on, until all are labelled anew
  std::vector<Census> census_;
  std::vector<Buffer> owners_;
  std::vector<Buffer> centre_owners_;
  uint64_t measured_ = 0;
};

}  // namespace nearmost
