// A graph on a device: its links, and the codes on which it is walked.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "graph/node_codes.hpp"
#include "graph/topology.hpp"

namespace nearmost {

/// All of a graph but its arrays. A file holds it as it is.
struct GraphShape {
  int64_t level_count = 0;
  std::array<int64_t, kMostLevels> nodes{};  ///< the lowest level's are the table's first rows
  std::array<int64_t, kMostLevels> degrees{};
  int64_t listed_links = -1;  ///< if not negative, the lowest level has offsets into so many
  int64_t starts = 0;
  int64_t has_copies = 0;
  int64_t is_in_pieces = 0;
  int64_t has_codes = 0;
  double centre_norm = 0;
  double unit = 0;
  double inverse_scale = 0;

  /// Whether every count is one that a graph over that many rows could have.
  bool is_possible(int64_t rows, int64_t width, Metric metric) const;
};

struct GraphArray {
  std::string_view name;
  int64_t bytes;
  Buffer memory;
};

class Graph {
 public:
  /// Gives an array's memory. They are asked for in the order of `arrays()`.
  using Fetch = std::function<Buffer(std::string_view name, int64_t bytes)>;

  Graph(const GraphShape& shape, int64_t width, Metric metric, const Fetch& fetch);
  Graph(Call& call, int64_t rows, const Topology& topology, const OwnedCodes& codes);

  const GraphShape& shape() const { return shape_; }
  /// Those that are not empty.
  const std::vector<GraphArray>& arrays() const { return arrays_; }
  const OwnedCodes& codes() const { return codes_; }
  int64_t rows() const { return shape_.nodes[0]; }
  int64_t bytes() const;
  double mean_degree() const;

  /// Over these rows, which may have moved or grown since it was made.
  GraphView view(const Matrix& all_rows) const;

  /// Throws FormatError if the links are not those of a graph, as only a file's can fail to be.
  Topology download(Call& call) const;

 private:
  void assemble(int64_t width, Metric metric, const Fetch& fetch);

  GraphShape shape_;
  std::vector<GraphArray> arrays_;
  OwnedCodes codes_;
  GraphView view_;
};

}  // namespace nearmost
