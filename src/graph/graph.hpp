// A graph on a device: its links, and the codes on which it is walked.
#pragma once

#include <vector>

#include "graph/topology.hpp"
#include "runtime/call.hpp"

namespace nearmost {

class Graph {
 public:
  Graph() = default;
  /// The rows have been checked, and must outlive it.
  Graph(Call& call, const Matrix& rows, Metric metric, const Topology& topology);

  const GraphView& view() const { return view_; }
  int64_t bytes() const { return bytes_; }
  bool is_in_pieces() const { return is_in_pieces_; }
  double mean_degree() const;

  /// `queue` is of the graph's device.
  Topology download(Queue& queue) const;

 private:
  template <class T>
  const T* keep(Call& call, const std::vector<T>& values);
  void encode(Call& call, Metric metric);

  GraphView view_;
  std::vector<int64_t> level_nodes_;
  int64_t lowest_links_ = 0;
  bool is_in_pieces_ = false;
  std::vector<Buffer> owners_;
  int64_t bytes_ = 0;
};

}  // namespace nearmost
