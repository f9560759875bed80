// The rows that a search of a table may return, from `allow` and `group`.
#pragma once

#include <unordered_map>

#include "table/table.hpp"

namespace nearmost {

/// Queries that may return the same rows.
struct Share {
  int64_t group = 0;
  int64_t rows = 0;  ///< at least as many as there are
  std::vector<int64_t> queries{};
};

class Restriction {
 public:
  Restriction(Call& call, const Table& table, const std::optional<ArrayView>& allow,
              const std::optional<ArrayView>& group, int64_t queries);

  /// From here on the queries are just these, numbered from 0.
  void focus(RowSpan queries);

  /// Whether every row that is not removed may be returned.
  bool is_open() const { return !allowed_ && !wanted_; }

  bool is_by_group_alone() const { return !allowed_ && wanted_; }

  std::vector<Share> shares_of(const std::vector<int64_t>& queries) const;
  std::vector<Share> all_shares() const;

  /// Appends the share's rows, in order. The restriction is not open.
  void list(const Share& share, std::vector<int64_t>& rows) const;

  /// The same, for kernels. It is valid as long as the restriction.
  const Filter& filter();

 private:
  void allow_rows(std::vector<int64_t> rows);
  int64_t rows_in(int64_t group) const;

  Call& call_;
  const Table& table_;
  int64_t queries_;
  std::optional<std::vector<int64_t>> allowed_;  ///< in order
  std::vector<int64_t> all_wanted_;
  std::optional<std::vector<int64_t>> wanted_;                          ///< by query: its group
  std::unordered_map<int64_t, std::vector<int64_t>> allowed_by_group_;  ///< if there are both
  std::optional<Filter> filter_;
  std::shared_ptr<uint32_t> mask_on_device_;
  std::shared_ptr<int64_t> wanted_on_device_;
};

}  // namespace nearmost
