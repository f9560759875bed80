// What every kind of index does with its rows.
#include "nearmost/index.hpp"

#include <algorithm>

#include "core/message.hpp"
#include "index/lookup.hpp"
#include "nearmost/error.hpp"
#include "runtime/afar.hpp"
#include "runtime/output.hpp"
#include "search/within.hpp"
#include "table/filtered.hpp"

namespace nearmost {
namespace {

Input check_vectors(const ArrayView& vectors, const Table& table) {
  if (vectors.shape == Shape{0}) return {"vectors", table.matrix().slice(0, 0), vectors.memory};
  return check_like("vectors", vectors, table.matrix(), table.formula.metric);
}

/// Of the rows that are not removed.
Array list_labels(const Table& table, const CallOptions& options,
                  std::vector<int64_t> (Table::*labels_of)(const std::vector<int64_t>&) const) {
  Call call(backend_of(Memory::host()), options, 0);
  return deliver_integers(call, (table.*labels_of)(table.removed.list_rest(table.count())),
                          Memory::host());
}

}  // namespace

RangeResult Index::within(const std::optional<ArrayView>& queries, double radius,
                          const WithinOptions& options) const {
  if (std::isnan(radius)) throw ValueError("radius is NaN; pass a distance");
  if (options.limit && *options.limit < 1)
    throw ValueError(message("limit is ", *options.limit, "; pass at least 1, or leave it out"));
  Lookup lookup(state(), queries, 1, {options.allow, options.group, options.exclude}, options.call);
  Call& call = lookup.call();
  const int64_t most = std::min(lookup.problem().rows, options.limit.value_or(INT64_MAX));
  const auto start = [&](LoadedSearch& block) {
    lookup.focus(block.place);
    check_queries(call, block.search);
  };
  RangeResult result =
      find_within(call, lookup.request(), lookup.own(), radius, most, start,
                  [&](const ExactSearch& search, const std::vector<int64_t>& some) {
                    Problem problem = lookup.problem();
                    problem.queries = std::ssize(some);
                    problem.k = search.report.columns;
                    Steps steps(call, search, false);
                    search_shares(call, lookup.table(), lookup.restriction(), problem,
                                  Path::automatic, lookup.restriction().shares_of(some), steps);
                  });
  result.stats = lookup.finish();
  return result;
}

Array Index::add(const ArrayView& vectors, const AddOptions& options) {
  const Input input = check_vectors(vectors, state().current()->table);
  Array added;
  state().update(options.call, input.matrix.count, [&](Call& call, Version& version) {
    const Labels labels = labels_of(call, input.matrix.count, options.ids, options.groups);
    added = deliver_integers(call, version.table.add(call, input, labels), vectors.memory);
    tidy(call, version);
  });
  return added;
}

int64_t Index::remove(const ArrayView& ids, const CallOptions& options) {
  int64_t count = 0;
  state().update(options, ids.size(), [&](Call& call, Version& version) {
    Table& table = version.table;
    count = table.size();
    table.remove_rows(table.ledger->rows_of(table, list_of_ids(call, "ids", ids)));
    count -= table.size();
    tidy(call, version);
  });
  return count;
}

Array Index::get(const ArrayView& ids, const CallOptions& options) const {
  const std::shared_ptr<const Version> version = state().current();
  const Table& table = version->table;
  table.check_device(options.device);
  Call call(*table.backend, options, ids.size());
  const std::vector<int64_t> asked = list_of_ids(call, "ids", ids);
  const std::vector<int64_t> rows = table.ledger->rows_of(table, asked);
  if (const auto missing = std::ranges::find(rows, -1); missing != rows.end()) {
    throw ValueError(
        message("ids has ", asked[missing - rows.begin()], ", which is not in the index"));
  }
  const Matrix& all = table.matrix();
  Shape shape = ids.shape;
  shape.push_back(all.width);
  const DType dtype = all.dtype == DType::bfloat16 ? DType::float32 : all.dtype;
  Array found = at_rows(call, all, [&](Call& reader, const Matrix& near) {
    Output output(reader, shape, dtype, ids.memory);
    const auto listed = reader.upload(rows);
    if (!rows.empty())
      reader.queue().convert(
          {near, {0, std::ssize(rows), listed.get()}, output.data(), dtype, all.width});
    return output.deliver();
  });
  call.stats().path = "copy";
  call.finish();
  return found;
}

bool Index::contains(int64_t id) const {
  const std::shared_ptr<const Version> version = state().current();
  return version->table.ledger->rows_of(version->table, {&id, 1})[0] >= 0;
}

Array Index::ids(const CallOptions& options) const {
  return list_labels(state().current()->table, options, &Table::ids_of);
}

std::optional<Array> Index::groups(const CallOptions& options) const {
  const std::shared_ptr<const Version> version = state().current();
  if (!version->table.groups) return std::nullopt;
  return list_labels(version->table, options, &Table::groups_of);
}

int64_t Index::size() const { return state().current()->table.size(); }
int64_t Index::width() const { return state().current()->table.matrix().width; }
DType Index::dtype() const { return state().current()->table.matrix().dtype; }
Metric Index::metric() const { return state().current()->table.metric; }
const std::string& Index::device() const { return stats().device; }
const Stats& Index::stats() const { return state().stats(); }

int64_t Index::memory_bytes() const {
  const std::shared_ptr<const Version> version = state().current();
  const bool owns_graph = version->linked && !version->is_graph_mapped;
  return version->table.own_bytes() + (owns_graph ? version->linked->graph.bytes() : 0);
}

}  // namespace nearmost
