// Which row has an id, and which rows a group.
#include "table/ledger.hpp"

#include <algorithm>

#include "table/table.hpp"

namespace nearmost {

std::vector<int64_t> Ledger::rows_of(const Table& table, std::span<const int64_t> ids) {
  std::vector<int64_t> rows(ids.size());
  std::ranges::transform(ids, rows.begin(), [&](int64_t id) {
    return id >= 0 && id < table.numbered_rows && !table.removed.has(id) ? id : -1;
  });
  if (!table.has_ids()) return rows;

  const std::scoped_lock lock(mutex_);
  const int64_t first = std::max(rows_with_ids_, table.numbered_rows);
  if (first < table.count()) {
    latest_.put({table.ids.on_host() + first, table.ids.on_host() + table.count()}, first,
                [&](int64_t row, int64_t earlier) {
                  rows_with_ids_ = row;  // where to go on, if there is no memory for this
                  earlier_[row] = earlier;
                });
    rows_with_ids_ = table.count();
  }
  latest_.find(ids, [&](std::size_t i, int64_t row) {
    while (row >= table.count()) {
      const auto earlier = earlier_.find(row);
      if (earlier == earlier_.end()) return;
      row = earlier->second;
    }
    if (!table.removed.has(row)) rows[i] = row;
  });
  return rows;
}

std::span<const int64_t> Ledger::members(const Table& table, int64_t group) {
  for (; rows_with_groups_ < table.count(); ++rows_with_groups_)
    groups_[table.groups->on_host()[rows_with_groups_]].push_back(rows_with_groups_);
  const auto found = groups_.find(group);
  if (found == groups_.end()) return {};
  const std::vector<int64_t>& rows = found->second;
  return {rows.begin(), rows_with_groups_ == table.count()
                            ? rows.end()
                            : std::ranges::lower_bound(rows, table.count())};
}

int64_t Ledger::group_size(const Table& table, int64_t group) {
  const std::scoped_lock lock(mutex_);
  return std::ssize(members(table, group));
}

void Ledger::list_group(const Table& table, int64_t group, std::vector<int64_t>& rows) {
  const std::scoped_lock lock(mutex_);
  const std::span<const int64_t> all = members(table, group);
  const auto added = rows.insert(rows.end(), all.begin(), all.end());
  if (table.removed.count() == 0) return;
  rows.erase(std::remove_if(added, rows.end(), [&](int64_t row) { return table.removed.has(row); }),
             rows.end());
}

std::unordered_map<int64_t, RowSpan> Ledger::list_groups(const Table& table,
                                                         std::vector<int64_t>& rows) {
  std::unordered_map<int64_t, RowSpan> spans;
  std::unique_lock lock(mutex_);
  members(table, 0);
  for (const auto& [group, its_rows] : groups_) spans[group];
  lock.unlock();
  for (auto& [group, span] : spans) {
    span.first = std::ssize(rows);
    list_group(table, group, rows);
    span.count = std::ssize(rows) - span.first;
  }
  return spans;
}

}  // namespace nearmost
