// Which beam gives a recall, measured on sample queries against exact search.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "graph/graph.hpp"
#include "search/indexed_rows.hpp"

namespace nearmost {

/// Rows of the graph that stand in for queries.
struct HeldOut {
  std::vector<int64_t> nodes;
  std::vector<int64_t> rows;  ///< [node][width]: what its search excludes
  int64_t width = 0;
};

/// Safe for any number of threads. What it finds depends on the question alone, not on earlier
/// ones.
class Calibration {
 public:
  /// With no queries, rows of the graph stand in, each held out of its own walk.
  Calibration(uint64_t seed, Resident queries) : seed_(seed), queries_(std::move(queries)) {}

  const Resident& queries() const { return queries_; }

  /// None if exact search is the quicker way to that recall, or the only one.
  std::optional<int> beam_for(Call& call, const IndexedRows& rows, const Graph& graph,
                              const Problem& problem, double recall);

 private:
  struct Point {
    int beam;
    double recall;    ///< less its sampling error
    double compared;  ///< rows, by a walk
  };

  struct Curve {
    std::vector<double> farthest;  ///< by sample: its k-th true distance
    std::vector<Point> points;
  };

  Point point_of(Call& call, const IndexedRows& rows, const Graph& graph, int64_t k, int beam);

  uint64_t seed_;
  Resident queries_;
  std::mutex mutex_;
  std::optional<HeldOut> held_out_;
  std::map<int64_t, Curve> curves_;
};

}  // namespace nearmost
