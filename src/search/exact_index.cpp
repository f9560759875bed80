// ExactIndex: rows encoded once and kept on one device.
#include "nearmost/search.hpp"
#include "search/indexed_rows.hpp"

namespace nearmost {

struct ExactIndex::State {
  IndexedRows rows;
  Stats stats;
};

ExactIndex::ExactIndex(const ArrayView& data, const IndexOptions& options) {
  const Formula formula = formula_of(options.metric, options.p);
  const Input input = check_data(data, formula.metric);
  IndexedRows rows;
  const Stats stats =
      run_on_device(options.call, IndexedRows::job_for(input, formula), [&](Call& call) {
        rows = IndexedRows(call, input, options.metric, formula, options.copy, true);
        call.stats().path = "encode";
      });
  state_ = std::make_shared<const State>(State{std::move(rows), stats});
}

SearchResult ExactIndex::search(const std::optional<ArrayView>& queries, int64_t k,
                                const SearchOptions& options) const {
  const IndexedRows& rows = state_->rows;
  rows.check_device(options.call.device);
  const Request request(rows.matrix(), rows.formula(), queries, k, options);
  Call call(rows.backend(), options.call, request.problem().queries);
  return rows.search(call, request, options.path);
}

int64_t ExactIndex::size() const { return state_->rows.matrix().count; }
int64_t ExactIndex::width() const { return state_->rows.matrix().width; }
Metric ExactIndex::metric() const { return state_->rows.metric(); }
const std::string& ExactIndex::device() const { return state_->stats.device; }
int64_t ExactIndex::memory_bytes() const { return state_->rows.bytes(); }
const Stats& ExactIndex::stats() const { return state_->stats; }

}  // namespace nearmost
