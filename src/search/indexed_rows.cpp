// What every kind of index holds: its rows on one device, encoded for exact search.
#include "search/indexed_rows.hpp"

#include <algorithm>

#include "core/element.hpp"
#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "runtime/devices.hpp"

namespace nearmost {

Job IndexedRows::job_for(const Input& data, Formula formula) {
  // "auto" cannot know how an index will be used, and plans for this many queries.
  constexpr int64_t kExpectedQueries = 10'000;
  const Matrix& rows = data.matrix;
  return {data.memory, static_cast<double>(data.bytes()),
          static_cast<double>(std::min(rows.count, kExpectedQueries)) *
              static_cast<double>(rows.count * rows.width) * search_cost(formula.metric),
          rows.count};
}

IndexedRows::IndexedRows(Call& call, const Input& data, Metric metric, Formula formula, bool copies,
                         bool counts_progress)
    : backend_(&call.backend()),
      metric_(metric),
      formula_(formula),
      home_(data.memory),
      rows_((copies ? copy_of : borrow)(call, data, stored_as(data.matrix.dtype), Use::kept)),
      segments_(bare_segments(rows_, formula)) {
  for (Segment& segment : segments_) {
    segment = encode_segment(call, segment, Use::kept);
    call.advance(
        counts_progress ? static_cast<double>(segment.view.first_id + segment.view.rows.count) : 0);
  }
}

std::optional<double> IndexedRows::p() const {
  if (metric_ != Metric::minkowski) return std::nullopt;
  if (formula_.metric == Metric::manhattan) return 1;
  if (formula_.metric == Metric::euclidean) return 2;
  return formula_.metric == Metric::chebyshev ? kInfinity : formula_.p;
}

int64_t IndexedRows::bytes() const {
  int64_t bytes = rows_.owner ? matrix().count * matrix().width * size_of(matrix().dtype) : 0;
  for (const Segment& segment : segments_) bytes += segment.encoded_bytes;
  return bytes;
}

void IndexedRows::check_device(const std::string& asked) const {
  if (asked.empty() || lower_case(asked) == "auto" ||
      backend_named(asked).name() == backend_->name())
    return;
  throw ValueError(message("device is '", asked, "' but the index is on ", backend_->name(),
                           "; leave it out, or build an index there"));
}

SearchResult IndexedRows::search(Call& call, const Request& request, Path path) const {
  SearchResult result;
  request.answer(call, matrix(), segments_,
                 choose_path(path, request.problem(), call.traits(), false), home_, result);
  call.stats().resident = true;
  result.stats = call.finish();
  return result;
}

}  // namespace nearmost
