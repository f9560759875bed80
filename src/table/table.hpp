// What every kind of index holds: rows with their ids and groups on one device, encoded for exact
// search. Rows for which the device has no room are afar, and codes for which it has none are made
// anew by each search.
//
// A table is a value. An update changes a copy, which shares all that it can with the original, so
// a search keeps the version with which it began and a failed update leaves nothing to undo. Rows
// are only appended; a removed one stays in its place, masked, until the table is compacted.
#pragma once

#include "runtime/choice.hpp"
#include "runtime/turn.hpp"
#include "search/request.hpp"
#include "table/labels.hpp"
#include "table/ledger.hpp"
#include "table/removals.hpp"
#include "table/shelf.hpp"

namespace nearmost {

/// The rows of one segment, which is encoded when a search first needs it.
struct Part {
  int64_t first = 0;
  int64_t count = 0;
  std::shared_ptr<Lazy<Segment>> segment = std::make_shared<Lazy<Segment>>();
};

/// The rows of every group, but for the removed ones.
struct GroupLists {
  std::shared_ptr<int64_t> rows;  ///< on the device
  std::unordered_map<int64_t, RowSpan> spans;
};

/// What a search reports for a row.
enum class Naming : uint8_t { by_id, by_row };

struct Table {
  /// By which "auto" chooses an index's device.
  static Job job_for(const Input& data, Formula formula);

  Backend* backend = nullptr;
  Metric metric = Metric::euclidean;  ///< as the caller named it
  Formula formula{};
  Memory home{};  ///< where the caller had the rows, and gets results that have no queries
  int64_t graph_row_bytes = 0;  ///< to be left free for each row's part of a graph
  Shelf rows{};
  Removals removed{};

  int64_t numbered_rows = 0;  ///< the first so many have their numbers as ids
  Column ids{};               ///< empty while that is all of them
  bool ids_ascend = true;
  uint64_t next_id = 0;  ///< one more than the largest ever used
  std::optional<Column> groups{};

  std::vector<Part> parts{};
  int64_t part_rows = kSegmentRows;  ///< at most; a part is on the device whole to be encoded
  int64_t sealed_rows = 0;           ///< no part holds rows from both sides of this
  std::shared_ptr<Ledger> ledger = std::make_shared<Ledger>();
  std::shared_ptr<Lazy<Buffer>> rest_mask = std::make_shared<Lazy<Buffer>>();
  std::shared_ptr<Lazy<GroupLists>> group_lists = std::make_shared<Lazy<GroupLists>>();

  const Matrix& matrix() const { return rows.matrix(); }
  Input input() const {
    return {"data", matrix(), matrix().is_afar ? Memory::host() : backend->memory()};
  }
  /// Of rows, removed ones too.
  int64_t count() const { return matrix().count; }
  int64_t size() const { return count() - removed.count(); }
  bool has_ids() const { return numbered_rows < count(); }
  int64_t id_of(int64_t row) const { return has_ids() ? ids.on_host()[row] : row; }
  std::vector<int64_t> ids_of(const std::vector<int64_t>& some) const;
  std::vector<int64_t> groups_of(const std::vector<int64_t>& some) const;
  int64_t own_bytes() const;
  /// What each row of this width needs on the device besides itself.
  int64_t beside_row(const Call& call, int64_t width) const;
  /// Roughly, of bringing the rows that an exact search must bring.
  double bringing_seconds() const;

  /// Throws if a call asks for another device than the table's.
  void check_device(const std::string& asked) const;

  /// All rows as one bare segment, to measure some.
  SegmentView view(Naming naming) const;
  /// Of the parts from row `first` up to row `end`. Throws if one is encoded now and has a row that
  /// the metric does not take.
  Segments segments(Call& call, Naming naming, int64_t first, int64_t end) const;
  /// Encodes the rows if their codes can stay, and in any case checks them.
  void prepare(Call& call) const;
  /// Hides the removed rows. It is valid as long as the table.
  Filter filter(Call& call) const;

  /// Gives labels and parts to the rows from `first` on.
  void register_rows(Call& call, int64_t first, const Labels& labels);
  void add_parts(Call& call, int64_t first);
  /// Checks the rows, and returns their ids. The table is a copy of a finished version.
  std::vector<int64_t> add(Call& call, const Input& vectors, const Labels& labels);
  void remove_rows(std::span<const int64_t> some);
  /// Lets parts join across the old seal, and seals all rows.
  void seal();

  /// On the call's device, with just these rows, which ascend and are not removed.
  Table keeping(Call& call, const std::vector<int64_t>& kept) const;
  /// On the call's device, with all rows in their places.
  Table copy(Call& call) const;
};

}  // namespace nearmost
