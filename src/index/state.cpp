// An index's current version, and how an update replaces it.
#include "index/state.hpp"

#include "core/element.hpp"
#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "runtime/afar.hpp"

namespace nearmost {
namespace {

// A table is compacted once one row in this many is removed. That copies each of the others three
// times for each removal.
constexpr int64_t kRowsPerRemoved = 4;

bool is_crowded(const Table& table) {
  return table.removed.count() * kRowsPerRemoved > table.count();
}

}  // namespace

std::shared_ptr<IndexState> IndexState::make(const CallOptions& options, const Job& job,
                                             const std::function<Version(Call&)>& make) {
  std::optional<Version> version;
  const Stats stats = run_on_device(options, job, [&](Call& call) { version = make(call); });
  return std::make_shared<IndexState>(std::move(*version), stats);
}

IndexState::IndexState(Version version, Stats stats)
    : stats_(std::move(stats)), current_(std::make_shared<const Version>(std::move(version))) {}

std::shared_ptr<const Version> IndexState::current() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

void IndexState::update(const CallOptions& options, int64_t total, const Change& change) {
  Backend& backend = *current()->table.backend;
  current()->table.check_device(options.device);
  Call call(backend, options, total);
  update(call, change, [&] {
    call.stats().path = "update";
    call.finish();
  });
}

std::shared_ptr<const Version> IndexState::update(Call& call, const Change& change,
                                                  const std::function<void()>& before_commit) {
  const Turns::Turn turn(call, updates_);
  if (turn.is_nested())
    throw ValueError("the index cannot be changed from the progress callback of its own update");
  const std::shared_ptr<const Version> old = current();
  auto next = std::make_shared<Version>(*old);
  if (next->verify) std::exchange(next->verify, {})(call);
  change(call, *next);
  call.queue().wait();
  before_commit();
  const std::scoped_lock lock(mutex_);
  return current_ = std::move(next);
}

std::shared_ptr<IndexState> IndexState::copy_to(std::string_view device,
                                                CallOptions options) const {
  const std::shared_ptr<const Version> old = current();
  const Table& table = old->table;
  options.device = device;
  return make(options, Table::job_for(table.input(), table.formula), [&](Call& call) {
    if (old->verify) old->verify(call);
    call.stats().path = "copy";
    return Version{table.copy(call),
                   old->linked ? std::optional(copy(call, *old->linked, table)) : std::nullopt};
  });
}

Table make_table(Call& call, const Input& data, const IndexOptions& options,
                 int64_t graph_row_bytes) {
  const Labels labels = labels_of(call, data.matrix.count, options.ids, options.groups);
  Table table{.backend = &call.backend(),
              .metric = options.metric,
              .formula = formula_of(options.metric, options.p),
              .home = data.memory,
              .graph_row_bytes = graph_row_bytes};
  const DType dtype = stored_as(data.matrix.dtype);
  const int64_t beside_row = table.beside_row(call, data.matrix.width);
  Resident rows{data.matrix, nullptr};
  rows.matrix.is_afar = !is_readable(call, data, dtype);
  const bool stays_afar = data.memory == Memory::host() && data.matrix.dtype == dtype &&
                          data.has_plain_rows() && rows.matrix.is_afar &&
                          !call.fits(data.bytes() + data.matrix.count * beside_row);
  if (options.copy || (rows.matrix.is_afar && !stays_afar))
    rows = copy_anywhere(call, data, dtype, beside_row, Use::kept);
  table.rows = {rows, rows.owner != nullptr};
  table.register_rows(call, 0, labels);
  table.prepare(call);
  return table;
}

void link_all(Call& call, Version& version) {
  // The graph's searches are no part of what the caller asked for, and keep their figures.
  Call step(call, call.backend());
  catch_up(step, *version.linked, version.table);
  version.is_graph_mapped = false;
}

void tidy(Call& call, Version& version) {
  Table& table = version.table;
  std::optional<Linked>& linked = version.linked;
  if (linked) check_node_count(table.count());
  if (linked && (is_crowded(table) || is_behind(*linked, table, call.traits()))) {
    try {
      Version mended = version;
      link_all(call, mended);
      version = std::move(mended);
    } catch (const OutOfMemory&) {
      // Mending holds the old graph and the new one at once. A graph that lags is only slower.
      if (!table.matrix().is_afar) throw;
      return;
    }
  }
  if (!is_crowded(table)) return;
  const std::vector<int64_t> kept = table.removed.list_rest(table.count());
  table = table.keeping(call, kept);
  if (!linked) return;
  linked = keeping(call, *linked, kept);
  table.seal();
}

void check_node_count(int64_t rows) {
  if (rows > kMostNodes)
    throw ValueError(message("that makes ", rows, " rows; a graph takes at most ", kMostNodes));
}

}  // namespace nearmost
