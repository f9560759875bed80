// ExactIndex: a table, and nothing more.
#include "index/lookup.hpp"

namespace nearmost {
namespace {

std::shared_ptr<IndexState> build(const ArrayView& data, const IndexOptions& options) {
  const Formula formula = formula_of(options.metric, options.p);
  const Input input = check_data(data, formula.metric);
  return IndexState::make(options.call, Table::job_for(input, formula), [&](Call& call) {
    call.stats().path = "encode";
    return Version{make_table(call, input, options)};
  });
}

}  // namespace

ExactIndex::ExactIndex(const ArrayView& data, const IndexOptions& options)
    : Index(build(data, options)) {}

SearchResult ExactIndex::search(const std::optional<ArrayView>& queries, int64_t k,
                                const SearchOptions& options) const {
  return Lookup(state(), queries, k, options, options.call).answer_exactly(options.path);
}

ExactIndex ExactIndex::to(std::string_view device, const CallOptions& options) const {
  return ExactIndex(state().copy_to(device, options));
}

}  // namespace nearmost
