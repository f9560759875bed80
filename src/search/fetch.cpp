// Measures a batch's chosen rows, wherever the rows are.
#include "search/fetch.hpp"

#include <algorithm>

#include "runtime/staging.hpp"

namespace nearmost {
namespace {

/// Rows that are fetched together: for each query, a span of them.
struct Load {
  std::vector<int64_t> places;  ///< among the items of all queries' lists
  std::vector<RowSpan> spans;
  int64_t longest = 0;
};

void measure_load(Call& call, const SegmentView& segment, Batch batch, const Load& load) {
  const auto count = std::ssize(load.places);
  const Matrix items{batch.chosen.items, DType::uint8, batch.queries.count * batch.chosen.capacity,
                     sizeof(uint32_t), sizeof(uint32_t)};
  const std::vector<uint32_t> chosen =
      call.download(gather(call, items, load.places).matrix.row<uint32_t>(0), count);
  std::vector<int64_t> numbers(chosen.begin(), chosen.end());

  const Resident rows = gather(call, segment.rows, numbers);
  Buffer ids;
  if (segment.ids != nullptr) {
    ids = gather(call, {segment.ids, DType::int64, segment.rows.count, 1, 1}, numbers).owner;
  } else {
    for (int64_t& number : numbers) number += segment.first_row;
    ids = call.upload(numbers);
  }
  SegmentView fetched;
  fetched.rows = rows.matrix;
  fetched.ids = static_cast<const int64_t*>(ids.get());
  batch.filter = {};
  const auto spans = call.upload(load.spans);
  call.queue().measure(
      fetched, batch,
      {.chosen = false, .count = load.longest, .spans = spans.get(), .are_spans_by_place = true});
  call.advance(0);
}

}  // namespace

void measure_chosen(Call& call, const SegmentView& segment, const Batch& batch) {
  if (!segment.rows.is_afar || call.queue().can_reach(segment.rows.data))
    return call.queue().measure(segment, batch, {});
  constexpr int64_t kBesideRow = 32;  // its place, number and id
  constexpr int64_t kLargestLoad = int64_t{256} << 20;
  const int64_t queries = batch.queries.count;
  const int64_t most = divide_up(std::min(call.scratch_bytes(), kLargestLoad),
                                 segment.rows.width * size_of(segment.rows.dtype) + kBesideRow);
  const std::vector<uint32_t> counts = call.download(batch.chosen.counts, queries);

  Load load{{}, std::vector<RowSpan>(queries)};
  for (int64_t query = 0; query < queries; ++query) {
    for (int64_t taken = 0; taken < counts[query];) {
      const auto first = std::ssize(load.places);
      const int64_t count = std::min(counts[query] - taken, most - first);
      for (int64_t i = 0; i < count; ++i)
        load.places.push_back(query * batch.chosen.capacity + taken++);
      load.spans[query] = {first, count};
      load.longest = std::max(load.longest, count);
      if (first + count < most) continue;
      measure_load(call, segment, batch, load);
      load = {{}, std::vector<RowSpan>(queries)};
    }
  }
  if (!load.places.empty()) measure_load(call, segment, batch, load);
}

}  // namespace nearmost
