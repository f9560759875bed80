// Which row has an id, and which rows a group: caches that the versions of a table share.
#pragma once

#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "backends/batch.hpp"
#include "table/id_map.hpp"

namespace nearmost {

struct Table;

/// Safe for any number of threads. It learns of rows as it is asked, so it must only be asked about
/// versions that an update has finished.
class Ledger {
 public:
  /// -1 for an id that the table does not hold.
  std::vector<int64_t> rows_of(const Table& table, std::span<const int64_t> ids);

  /// Removed rows count.
  int64_t group_size(const Table& table, int64_t group);
  /// Appends the group's rows, in order.
  void list_group(const Table& table, int64_t group, std::vector<int64_t>& rows);
  /// Appends every group's rows, and returns where each is.
  std::unordered_map<int64_t, RowSpan> list_groups(const Table& table, std::vector<int64_t>& rows);

 private:
  std::span<const int64_t> members(const Table& table, int64_t group);

  std::mutex mutex_;
  IdMap latest_;
  std::unordered_map<int64_t, int64_t> earlier_;  ///< by row: the last before it with its id
  int64_t rows_with_ids_ = 0;
  std::unordered_map<int64_t, std::vector<int64_t>> groups_;
  int64_t rows_with_groups_ = 0;
};

}  // namespace nearmost
