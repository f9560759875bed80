// The codes on which a graph is walked, and their memory.
#include "graph/node_codes.hpp"

#include <algorithm>
#include <cmath>

#include "ops/frame.hpp"
#include "ops/inspect.hpp"
#include "runtime/conveyor.hpp"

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

/// The peak that all but a hundredth of the rows stay below.
double usual_peak(Call& call, const Matrix& rows, const Frame& frame) {
  constexpr int64_t kSampleRows = 1024;
  const int64_t count = std::min(rows.count, kSampleRows);
  std::vector<RowSummary> summaries;
  for_each_piece(call, input_of(call, "data", rows.slice(0, count, rows.count / count)), rows.dtype,
                 0, [&](const Matrix& piece, int64_t /*first*/) {
                   const std::vector<RowSummary> more = summarise_rows(call, piece, frame);
                   summaries.insert(summaries.end(), more.begin(), more.end());
                 });
  const auto high = summaries.begin() + count * 99 / 100;
  std::nth_element(summaries.begin(), high, summaries.end(),
                   [](RowSummary a, RowSummary b) { return a.peak < b.peak; });
  return high->peak;
}

OwnedCodes with_arrays(OwnedCodes owned, Buffer codes, Buffer doubtful) {
  owned.view.codes = static_cast<int8_t*>(codes.get());
  owned.view.doubtful = static_cast<uint8_t*>(doubtful.get());
  return {owned.view, owned.centre, std::move(codes), std::move(doubtful)};
}

OwnedCodes extended(Call& call, const OwnedCodes& old, const Matrix& rows, int64_t known) {
  if (!old.centre || known == rows.count) return old;
  Queue& queue = call.queue();
  const int64_t bytes = old.view.bytes();
  OwnedCodes owned = with_arrays(old, queue.allocate(rows.count * bytes, Use::kept),
                                 queue.allocate(rows.count, Use::kept));
  move_bytes(call, queue, owned.view.codes, old.view.codes, known * bytes);
  move_bytes(call, queue, owned.view.doubtful, old.view.doubtful, known);
  const auto encode = [&](const Matrix& added, int64_t first) {
    NodeCodes fresh = owned.view;
    fresh.codes += (known + first) * bytes;
    fresh.doubtful += known + first;
    const Inspected weighted = fresh.frame.metric == Metric::cosine
                                   ? inspect(call, {"data", added}, Metric::cosine, Use::scratch)
                                   : Inspected{};
    queue.encode_nodes(fresh, {added, weighted.terms.get()});
  };
  for_each_piece(call, input_of(call, "data", rows).slice(known, rows.count - known), rows.dtype,
                 sizeof(RowTerms), encode);
  return owned;
}

}  // namespace

bool is_walked_on_codes(Metric metric, int64_t width) {
  return is_product_metric(metric) && width >= kNarrowestCoded && width <= kWidestNodeCode;
}

OwnedCodes encode_nodes(Call& call, const Matrix& rows, Metric metric) {
  if (rows.count == 0 || !is_walked_on_codes(metric, rows.width)) return {};
  const OwnedFrame owned = choose_frame(call, rows, metric, Use::kept);
  // A few rows are clipped, so that an outlier does not coarsen the rest. Under dot the longest
  // rows matter most: none may be clipped, and if that would leave the others too few levels there
  // are no codes.
  constexpr double kLongestOutlier = 24;
  double peak = usual_peak(call, rows, owned.frame);
  if (metric == Metric::dot) {
    const double largest = inspect(call, {"data", rows}, metric, Use::scratch).range.largest;
    const double centre = owned.frame.centre_norm / std::sqrt(static_cast<double>(rows.width));
    if ((largest - centre) * owned.frame.unit > kLongestOutlier * peak) return {};
    peak = (largest + centre) * owned.frame.unit;
  }
  return extended(call, {{owned.frame, kLargestRowCode / (peak > 0 ? peak : 1)}, owned.centre},
                  rows, 0);
}

OwnedCodes codes_after_adding(Call& call, const OwnedCodes& old, const Matrix& rows,
                              int64_t known) {
  OwnedCodes owned = extended(call, old, rows, known);
  if (!owned.codes || owned.view.frame.metric != Metric::dot) return owned;
  const std::vector<uint8_t> clipped =
      call.download(owned.view.doubtful + known, rows.count - known);
  return std::ranges::count(clipped, 0) == std::ssize(clipped)
             ? owned
             : encode_nodes(call, rows, Metric::dot);
}

OwnedCodes keeping(Call& call, const OwnedCodes& old, const std::vector<int64_t>& kept) {
  if (!old.centre || kept.empty()) return {};
  const auto gathered = [&](const Buffer& array, int64_t bytes) {
    return gather(call, {array.get(), DType::int8, kept.back() + 1, bytes, bytes}, kept, Use::kept)
        .owner;
  };
  return with_arrays(old, gathered(old.codes, old.view.bytes()), gathered(old.doubtful, 1));
}

}  // namespace nearmost
