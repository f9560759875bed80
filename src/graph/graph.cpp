// A graph on a device: its links, and the codes on which it is walked.
#include "graph/graph.hpp"

#include <algorithm>
#include <deque>
#include <span>

#include "runtime/staging.hpp"

namespace nearmost {
namespace {

GraphShape shape_of(int64_t rows, const Topology& topology, const OwnedCodes& codes) {
  const LevelLinks& lowest = topology.levels[0];
  GraphShape shape{.level_count = std::ssize(topology.levels),
                   .listed_links = lowest.offsets.empty() ? -1 : std::ssize(lowest.links),
                   .starts = std::ssize(topology.starts),
                   .has_copies = topology.copies.empty() ? 0 : 1,
                   .is_in_pieces = topology.is_in_pieces ? 1 : 0,
                   .has_codes = codes.codes ? 1 : 0,
                   .centre_norm = codes.view.frame.centre_norm,
                   .unit = codes.view.frame.unit,
                   .inverse_scale = codes.view.inverse_scale};
  for (int level = 0; level < shape.level_count; ++level) {
    shape.nodes[level] = level == 0 ? rows : std::ssize(topology.levels[level].rows);
    shape.degrees[level] = topology.levels[level].degree;
  }
  return shape;
}

template <class T>
Buffer keep(Call& call, const std::vector<T>& values) {
  if (values.empty()) return nullptr;
  const auto on_device = call.allocate<T>(std::ssize(values), Use::kept);
  move_bytes(call, call.queue(), on_device.get(), values.data(),
             std::ssize(values) * int64_t{sizeof(T)});
  return on_device;
}

}  // namespace

bool GraphShape::is_possible(int64_t rows, int64_t width, Metric metric) const {
  constexpr int64_t kMostLinks = int64_t{1} << 48;
  constexpr int64_t kMostPlaces = int64_t{1} << 16;
  if (level_count < 1 || level_count > kMostLevels || nodes[0] < 0 ||
      nodes[0] > std::min(rows, kMostNodes))
    return false;
  for (int level = 0; level < level_count; ++level) {
    const bool is_listed = level == 0 && listed_links >= 0;
    if (degrees[level] < (is_listed ? 0 : 1) ||
        degrees[level] > (level == 0 ? kMostPlaces : kLargestDegree) ||
        (level > 0 && (nodes[level] < 1 || nodes[level] > nodes[level - 1])))
      return false;
  }
  return listed_links <= kMostLinks && (listed_links < 0 || level_count == 1) && starts >= 0 &&
         starts <= nodes[level_count - 1] &&
         (has_codes == 0 || (nodes[0] > 0 && is_walked_on_codes(metric, width)));
}

Graph::Graph(const GraphShape& shape, int64_t width, Metric metric, const Fetch& fetch)
    : shape_(shape) {
  assemble(width, metric, fetch);
}

Graph::Graph(Call& call, int64_t rows, const Topology& topology, const OwnedCodes& codes)
    : shape_(shape_of(rows, topology, codes)) {
  std::deque<Buffer> arrays{keep(call, topology.starts), keep(call, topology.copies), codes.centre,
                            codes.codes, codes.doubtful};
  for (const LevelLinks& level : topology.levels) {
    arrays.insert(arrays.end(), {keep(call, level.links), keep(call, level.offsets),
                                 keep(call, level.rows), keep(call, level.below)});
  }
  std::erase(arrays, nullptr);
  assemble(codes.view.frame.width, codes.view.frame.metric, [&](std::string_view, int64_t) {
    Buffer next = std::move(arrays.front());
    arrays.pop_front();
    return next;
  });
}

void Graph::assemble(int64_t width, Metric metric, const Fetch& fetch) {
  const auto take = [&]<class T>(T*& array, std::string_view name, int64_t count) {
    const int64_t bytes = count * int64_t{sizeof(T)};
    Buffer memory = bytes > 0
                        ? arrays_.emplace_back(GraphArray{name, bytes, fetch(name, bytes)}).memory
                        : nullptr;
    array = static_cast<T*>(memory.get());
    return memory;
  };
  view_.start_count = shape_.starts;
  take(view_.starts, "starts", shape_.starts);
  view_.copies.count = rows();
  take(view_.copies.next, "copies", shape_.has_copies != 0 ? rows() : 0);
  if (shape_.has_codes != 0) {
    NodeCodes& codes = codes_.view = {{metric, width, nullptr, shape_.centre_norm, shape_.unit},
                                      shape_.inverse_scale};
    codes_.centre = take(codes.frame.centre, "centre", codes.bytes());
    codes_.codes = take(codes.codes, "codes", rows() * codes.bytes());
    codes_.doubtful = take(codes.doubtful, "doubts", rows());
    view_.codes = codes;
  }
  view_.level_count = static_cast<int>(shape_.level_count);
  for (int i = 0; i < view_.level_count; ++i) {
    const int64_t nodes = shape_.nodes[i];
    const bool is_listed = i == 0 && shape_.listed_links >= 0;
    Level& level = view_.levels[i] = {
        .degree = shape_.degrees[i],
        .link_count = is_listed ? shape_.listed_links : nodes * shape_.degrees[i],
        .count = static_cast<uint32_t>(nodes),
        .last_row = static_cast<uint32_t>(rows() - 1),
        .last_below = static_cast<uint32_t>(shape_.nodes[std::max(i - 1, 0)] - 1)};
    take(level.links, "links", level.link_count);
    take(level.offsets, "offsets", is_listed ? nodes + 1 : 0);
    take(level.rows, "a level's rows", i > 0 ? nodes : 0);
    take(level.below, "a level's nodes", i > 0 ? nodes : 0);
  }
}

int64_t Graph::bytes() const {
  int64_t bytes = 0;
  for (const GraphArray& array : arrays_) bytes += array.bytes;
  return bytes;
}

double Graph::mean_degree() const {
  return static_cast<double>(view_.levels[0].link_count) /
         static_cast<double>(std::max<int64_t>(rows(), 1));
}

GraphView Graph::view(const Matrix& all_rows) const {
  GraphView view = view_;
  view.rows = all_rows.for_kernels();
  return view;
}

Topology Graph::download(Call& call) const {
  const auto read = [&](const auto* array, int64_t count) {
    return call.download(array, array != nullptr ? count : 0);
  };
  Topology topology{{},
                    read(view_.starts, view_.start_count),
                    read(view_.copies.next, rows()),
                    shape_.is_in_pieces != 0};
  for (const Level& level : std::span(view_.levels, view_.level_count)) {
    topology.levels.push_back({read(level.links, level.link_count),
                               read(level.offsets, level.count + 1), level.degree,
                               read(level.rows, level.count), read(level.below, level.count)});
  }
  check_topology(topology, rows());
  return topology;
}

}  // namespace nearmost
