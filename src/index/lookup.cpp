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
      own_{table().matrix(), queries ? nullptr : table().view(Naming::by_id).ids, table().home} {
  if (queries || table().removed.count() == 0) return;
  const std::vector<int64_t> rest = table().removed.list_rest(table().count());
  own_numbers_ = call_.upload(rest);
  const Resident rows = gather(call_, own_.rows, own_rows());
  const auto ids = call_.upload(table().ids_of(rest));
  owners_ = {rows.owner, ids};
  own_ = {rows.matrix, ids.get(), own_.home};
}

SearchResult Lookup::answer(const std::function<void(ExactSearch&)>& find) {
  SearchResult result;
  request_.answer(call_, own_, result, find);
  result.stats = finish();
  return result;
}

SearchResult Lookup::answer_exactly(Path path) {
  choose_path(path, problem_, call_.traits(), false);  // refuses one that the metric lacks
  return answer([&](ExactSearch& search) {
    search_table(call_, table(), restriction_, problem_, path, search);
  });
}

Stats Lookup::finish() {
  call_.stats().resident = true;
  return call_.finish();
}

}  // namespace nearmost
