// Which beam gives a recall, measured on sample queries against exact search.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "graph/graph.hpp"
#include "table/table.hpp"

namespace nearmost {

/// Rows of the graph that stand in for queries.
struct HeldOut {
  std::vector<int64_t> nodes;
  std::vector<int64_t> rows;  ///< [node][width]: what its search excludes
  int64_t width = 0;
};

/// A graph, the table whose first rows are its nodes, and those of them that are in no level.
struct Subject {
  const Table& table;
  const Graph& graph;
  const Removals& holes;
};

/// Safe for any number of threads. What it finds depends on the question alone, not on earlier
/// ones.
class Calibration {
 public:
  /// A file holds these as they are.
  struct Point {
    int64_t k;
    int64_t beam;
    double recall;    ///< less its sampling error
    double compared;  ///< rows, by a walk
  };

  /// With no queries, rows of the graph stand in, each held out of its own walk.
  Calibration(uint64_t seed, Resident queries, const std::vector<Point>& known = {});

  const Resident& queries() const { return queries_; }
  /// Those measured so far, in order.
  std::vector<Point> points() const;

  /// Its beam allows for the excluded rows. None if exact search is the quicker way to that recall,
  /// or the only one.
  std::optional<Point> point_for(Call& call, const Subject& subject, const Problem& problem,
                                 double recall);

 private:
  Point point_of(Call& call, const Subject& subject, int64_t k, int64_t beam);

  uint64_t seed_;
  Resident queries_;
  mutable std::mutex mutex_;
  std::optional<HeldOut> held_out_;
  std::map<int64_t, std::vector<double>> farthest_;  ///< by k, and by sample: its k-th distance
  std::map<std::pair<int64_t, int64_t>, Point> points_;
};

}  // namespace nearmost
