// One search of an index: the version that it sees, its arguments and its call.
#include "index/lookup.hpp"

#include "nearmost/error.hpp"
#include "table/filtered.hpp"

namespace nearmost {
namespace {

Request request_for(const Table& table, const std::optional<ArrayView>& queries, int64_t k,
                    const SearchOptions& options, const CallOptions& call) {
  table.check_device(call.device);
  if (options.include_self && (options.allow || options.group)) {
    throw ValueError(
        "include_self is set with allow or group, which may rule the row itself out; leave it out, "
        "and pass the rows as queries");
  }
  return {table.matrix().slice(0, table.size()),
          table.formula,
          queries,
          k,
          options.exclude,
          options.include_self};
}

}  // namespace

Lookup::Lookup(const IndexState& state, const std::optional<ArrayView>& queries, int64_t k,
               const SearchOptions& options, const CallOptions& call_options)
    : version_(state.current()),
      request_(request_for(table(), queries, k, options, call_options)),
      problem_(request_.problem()),
      call_(*table().backend, call_options, problem_.queries),
      restriction_(call_, table(), options.allow, options.group, problem_.queries),
      own_{.rows = table().matrix(),
           .ids = queries ? nullptr : table().view(Naming::by_id).ids,
           .home = table().home} {
  if (queries || table().removed.count() == 0) return;
  const std::vector<int64_t> rest = table().removed.list_rest(table().count());
  own_numbers_ = call_.upload(rest);
  own_ids_ = call_.upload(table().ids_of(rest));
  own_.chosen = {0, std::ssize(rest), own_numbers_.get()};
  own_.ids = own_ids_.get();
}

void Lookup::focus(RowSpan queries) {
  problem_.queries = queries.count;
  restriction_.focus(queries);
}

SearchResult Lookup::answer(const VisitSearch& find) {
  SearchResult result;
  request_.answer(call_, own_, result, [&](LoadedSearch& block) {
    focus(block.place);
    find(block);
  });
  result.stats = finish();
  return result;
}

SearchResult Lookup::answer_exactly(Path path) {
  choose_path(path, problem_, call_.traits(), false);  // refuses one that the metric lacks
  return answer([&](LoadedSearch& block) {
    search_table(call_, table(), restriction_, problem_, path, block.search);
  });
}

Stats Lookup::finish() {
  call_.stats().resident = true;
  return call_.finish();
}

}  // namespace nearmost
