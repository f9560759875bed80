// A graph on a device: its links, and the codes on which it is walked.
#include "graph/graph.hpp"

#include <algorithm>
#include <cmath>

#include "ops/frame.hpp"
#include "ops/route.hpp"
#include "runtime/staging.hpp"

namespace nearmost {
namespace {

// Narrower rows are read as quickly as their codes would be.
constexpr int64_t kNarrowestCoded = 17;

std::vector<RowSummary> summarise_rows(Call& call, const Matrix& rows, const Frame& frame) {
  std::vector<Buffer> owners;
  SegmentView view;
  view.rows = rows;
  view.frame = frame;
  if (frame.metric == Metric::cosine)
    view.weights = call.allocate<double>(rows.count, Use::scratch, owners);
  const auto status = call.make_status();
  const Survey survey{call.allocate<RowSummary>(rows.count, Use::scratch, owners),
                      call.allocate<uint64_t>(rows.count, Use::scratch, owners), nullptr,
                      status.get()};
  call.queue().survey(view, survey);
  std::vector<RowSummary> summaries = call.download(survey.summaries, rows.count);
  for (RowSummary& summary : summaries) summary.peak = is_wild(summary) ? 0 : summary.peak;
  return summaries;
}

template <class T>
std::vector<T> read_all(Queue& queue, const T* on_device, int64_t count) {
  std::vector<T> values(on_device != nullptr ? count : 0);
  if (!values.empty()) queue.copy(values.data(), on_device, count * int64_t{sizeof(T)});
  return values;
}

}  // namespace

Graph::Graph(Call& call, const Matrix& rows, Metric metric, const Topology& topology)
    : is_in_pieces_(topology.is_in_pieces) {
  view_.rows = rows;
  for (const LevelLinks& level : topology.levels) {
    level_nodes_.push_back(level.rows.empty() ? rows.count : std::ssize(level.rows));
    view_.levels[view_.level_count++] = {keep(call, level.links), keep(call, level.offsets),
                                         level.degree, keep(call, level.rows),
                                         keep(call, level.below)};
  }
  lowest_links_ = std::ssize(topology.levels[0].links);
  view_.starts = keep(call, topology.starts);
  view_.start_count = std::ssize(topology.starts);
  view_.copies.next = keep(call, topology.copies);
  if (is_product_metric(metric) && rows.count > 0 && rows.width >= kNarrowestCoded &&
      rows.width <= kWidestNodeCode)
    encode(call, metric);
}

double Graph::mean_degree() const {
  return static_cast<double>(lowest_links_) /
         static_cast<double>(std::max<int64_t>(view_.rows.count, 1));
}

Topology Graph::download(Queue& queue) const {
  Topology topology{{},
                    read_all(queue, view_.starts, view_.start_count),
                    read_all(queue, view_.copies.next, view_.rows.count),
                    is_in_pieces_};
  for (int i = 0; i < view_.level_count; ++i) {
    const Level& level = view_.levels[i];
    const int64_t nodes = level_nodes_[i];
    topology.levels.push_back(
        {read_all(queue, level.links, i == 0 ? lowest_links_ : nodes * level.degree),
         read_all(queue, level.offsets, nodes + 1), level.degree,
         read_all(queue, level.rows, nodes), read_all(queue, level.below, nodes)});
  }
  return topology;
}

template <class T>
const T* Graph::keep(Call& call, const std::vector<T>& values) {
  if (values.empty()) return nullptr;
  const int64_t bytes = std::ssize(values) * int64_t{sizeof(T)};
  T* on_device = call.allocate<T>(std::ssize(values), Use::kept, owners_);
  move_bytes(call, call.queue(), on_device, values.data(), bytes);
  bytes_ += bytes;
  return on_device;
}

/// The scale leaves a hundredth of the rows a little clipped, so that an outlier does not coarsen
/// the rest. Under dot the longest rows matter most, and none is clipped.
void Graph::encode(Call& call, Metric metric) {
  constexpr int64_t kSampleRows = 1024;
  const Matrix& rows = view_.rows;
  const OwnedFrame owned = choose_frame(call, rows, metric, Use::kept);
  owners_.push_back(owned.centre);
  const Frame& frame = owned.frame;
  const Inspected inspected = inspect(call, {"data", rows}, metric, Use::scratch);
  double peak = 0;
  if (metric == Metric::dot) {
    peak =
        (inspected.range.largest + frame.centre_norm / std::sqrt(static_cast<double>(rows.width))) *
        frame.unit;
  } else {
    const int64_t count = std::min(rows.count, kSampleRows);
    std::vector<RowSummary> summaries =
        summarise_rows(call, rows.slice(0, count, rows.count / count), frame);
    const auto high = summaries.begin() + count * 99 / 100;
    std::nth_element(summaries.begin(), high, summaries.end(),
                     [](RowSummary a, RowSummary b) { return a.peak < b.peak; });
    peak = high->peak;
  }
  NodeCodes& codes = view_.codes = {frame, kLargestRowCode / (peak > 0 ? peak : 1)};
  codes.codes = call.allocate<int8_t>(rows.count * codes.bytes(), Use::kept, owners_);
  codes.doubtful = call.allocate<uint8_t>(rows.count, Use::kept, owners_);
  bytes_ += rows.count * (codes.bytes() + 1);
  call.queue().encode_nodes(codes, {rows, inspected.terms.get()});
}

}  // namespace nearmost
