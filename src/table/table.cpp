// What every kind of index holds: rows with their ids and groups on one device.
#include "table/table.hpp"

#include <algorithm>

#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "runtime/afar.hpp"
#include "table/narrowing.hpp"

namespace nearmost {
namespace {

// A part joins the one before it unless that is this many times larger. A higher ratio leaves a
// search fewer parts, and encodes each row more often.
constexpr int64_t kPartRatio = 8;
// So few rows at the end are quicker measured than encoded.
constexpr int64_t kBareRows = 32;

std::vector<int64_t> count_from(int64_t first, int64_t count) {
  std::vector<int64_t> numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = first + i;
  return numbers;
}

void push_part(Table& table, Part part, int64_t sealed_rows) {
  std::vector<Part>& parts = table.parts;
  while (!parts.empty() && parts.back().first >= sealed_rows) {
    const Part& last = parts.back();
    const int64_t joined = last.count + part.count;
    if (joined > table.part_rows || (joined > kBareRows && last.count >= kPartRatio * part.count))
      break;
    part = {last.first, joined};
    parts.pop_back();
  }
  parts.push_back(std::move(part));
}

/// The same settings, and no rows yet.
Table empty_like(Call& call, const Table& table) {
  return {.backend = &call.backend(),
          .metric = table.metric,
          .formula = table.formula,
          .home = table.home,
          .graph_row_bytes = table.graph_row_bytes,
          .next_id = table.next_id};
}

int64_t rows_without_codes(const Table& table, int64_t first = 0, int64_t end = INT64_MAX) {
  int64_t rows = 0;
  for (const Part& part : table.parts)
    rows += part.first < first || part.first >= end || part.segment->peek() ? 0 : part.count;
  return rows;
}

/// Whether so many more of its rows could keep their codes.
bool has_room_for_codes(const Call& call, const Table& table, int64_t count,
                        int64_t spare_row_bytes = 0) {
  const Matrix& rows = table.matrix();
  if (rows.is_afar && (!is_product_metric(table.formula.metric) || rows.width > kWidestEncoded))
    return false;
  return call.fits(count * (code_bytes(call, rows.width) + spare_row_bytes));
}

Labels labels_at(const Table& table, const std::vector<int64_t>& rows) {
  return {table.ids_of(rows), table.groups ? std::optional(table.groups_of(rows)) : std::nullopt};
}

void check_groups(const Table& table, const Labels& labels) {
  if (table.groups && !labels.groups)
    throw ValueError("groups is not given but the index has them; pass a group for the new rows");
  if (!table.groups && labels.groups && table.count() > 0) {
    throw ValueError("groups is given but the index's rows have none; build it with groups");
  }
}

}  // namespace

Job Table::job_for(const Input& data, Formula formula) {
  return {data.memory, index_cost_of(data.matrix, formula.metric), data.matrix.count};
}

std::vector<int64_t> Table::ids_of(const std::vector<int64_t>& some) const {
  std::vector<int64_t> found(some.size());
  std::ranges::transform(some, found.begin(), [&](int64_t row) { return id_of(row); });
  return found;
}

std::vector<int64_t> Table::groups_of(const std::vector<int64_t>& some) const {
  std::vector<int64_t> found(some.size());
  std::ranges::transform(some, found.begin(), [&](int64_t row) { return groups->on_host()[row]; });
  return found;
}

int64_t Table::own_bytes() const {
  int64_t bytes = rows.own_bytes() + ids.own_bytes() + (groups ? groups->own_bytes() : 0);
  for (const Part& part : parts) {
    if (const auto segment = part.segment->peek()) bytes += segment->own_bytes();
  }
  return bytes;
}

int64_t Table::beside_row(const Call& call, int64_t width) const {
  return code_bytes(call, width) + graph_row_bytes;
}

double Table::bringing_seconds() const {
  if (!matrix().is_afar) return 0;
  return static_cast<double>(rows_without_codes(*this) * matrix().width * size_of(matrix().dtype)) /
         backend->rates().link;
}

void Table::check_device(const std::string& asked) const {
  if (asked.empty() || is_auto(asked) || backend_named(asked).name() == backend->name()) return;
  throw ValueError(message("device is '", asked, "' but the index is on ", backend->name(),
                           "; leave it out, or copy the index there with `to`"));
}

SegmentView Table::view(Naming naming) const {
  SegmentView all;
  all.rows = matrix();
  all.ids = naming == Naming::by_id && has_ids() ? ids.on_device() : nullptr;
  all.frame.metric = formula.metric;
  return all;
}

Segments Table::segments(Call& call, Naming naming, int64_t first, int64_t end) const {
  const bool has_room = has_room_for_codes(call, *this, rows_without_codes(*this, first, end));
  Segments found;
  for (const Part& part : parts) {
    if (part.first < first || part.first >= end) continue;
    // The arrays may have moved since the part was encoded.
    const auto placed = [&](Segment segment, Naming as) {
      const SegmentView all = view(as);
      segment.view.rows = all.rows.slice(part.first, part.count);
      segment.view.first_row = part.first;
      segment.view.ids = all.ids != nullptr ? all.ids + part.first : nullptr;
      segment.ids_ascend = all.ids == nullptr || ids_ascend;
      return segment;
    };
    const Segment bare = placed({view(Naming::by_id), formula}, Naming::by_id);
    const auto encode = [&] {
      Segment segment = encode_segment(call, bare, Use::kept);
      plant_tree(call, segment, kCountless);
      return segment;
    };
    // Only added rows, which were checked then, can start a part elsewhere than a whole segment
    // does.
    const bool is_bare =
        part.first % part_rows != 0 && part.count <= kBareRows && !matrix().is_afar;
    const bool is_passing = !is_bare && !has_room && !part.segment->peek();
    found.push_back(
        placed(is_bare || is_passing ? bare : *part.segment->get(call, encode), naming));
    found.back().is_passing = is_passing;
  }
  return found;
}

void Table::prepare(Call& call) const {
  if (has_room_for_codes(call, *this, count(), graph_row_bytes)) {
    segments(call, Naming::by_id, 0, count());
  } else {
    check_rows(call, {"data", matrix()}, formula.metric);
  }
}

Filter Table::filter(Call& call) const {
  if (removed.count() == 0) return {};
  const auto mask = rest_mask->get(
      call, [&]() -> Buffer { return call.upload(removed.mask_of_rest(count()), Use::kept); });
  return {.mask = static_cast<const uint32_t*>(mask->get()), .most_hidden = removed.count()};
}

void Table::register_rows(Call& call, int64_t first, const Labels& labels) {
  const int64_t added = count() - first;
  if (labels.groups && !groups) groups.emplace();
  if (labels.groups) groups->append(call, *labels.groups);
  add_parts(call, first);
  if (!labels.ids && next_id + added > uint64_t{1} << 63U)
    throw ValueError("ids is not given, and automatic ones would pass 2^63 - 1; pass ids");
  if (!labels.ids && numbered_rows == first && next_id == static_cast<uint64_t>(first)) {
    next_id = numbered_rows = count();
    return;
  }

  const std::vector<int64_t> given =
      labels.ids ? *labels.ids : count_from(static_cast<int64_t>(next_id), added);
  const bool was_numbered = numbered_rows == first;
  int64_t last = first == 0 || was_numbered ? first - 1 : ids.on_host()[first - 1];
  for (int64_t i = 0; i < added; ++i) {
    numbered_rows += numbered_rows == first + i && given[i] == first + i ? 1 : 0;
    ids_ascend = ids_ascend && given[i] > last;
    last = given[i];
    next_id = std::max(next_id, static_cast<uint64_t>(last) + 1);
  }
  if (has_ids() && was_numbered) ids.append(call, count_from(0, first));
  if (has_ids()) ids.append(call, given);
}

void Table::add_parts(Call& call, int64_t first) {
  // Encoding a part takes at most one part in this many of the device's room.
  constexpr int64_t kRoomParts = 10;
  const Matrix& all = matrix();
  const int64_t encoding = kEncodingRowBytes + (all.is_afar ? all.width * size_of(all.dtype) : 0);
  if (first == 0) {
    parts.clear();
    part_rows =
        call.fits(kRoomParts * all.count * encoding) && !all.is_afar
            ? kSegmentRows
            : std::clamp<int64_t>(call.claim_room() / kRoomParts / encoding / kTileRows * kTileRows,
                                  kTileRows, kSegmentRows);
  }
  while (first < count()) {
    const int64_t end = std::min(first + part_rows, first < sealed_rows ? sealed_rows : count());
    push_part(*this, {first, end - first}, sealed_rows);
    first = end;
  }
  rest_mask = std::make_shared<Lazy<Buffer>>();
  group_lists = std::make_shared<Lazy<GroupLists>>();
}

std::vector<int64_t> Table::add(Call& call, const Input& vectors, const Labels& labels) {
  const int64_t first = count();
  const int64_t added = vectors.matrix.count;
  if (added == 0) return {};
  check_groups(*this, labels);
  if (labels.ids) remove_rows(ledger->rows_of(*this, *labels.ids));
  const bool was_afar = matrix().is_afar;
  const Matrix room = rows.lengthen(call, added, beside_row(call, matrix().width));
  at_rows(call, room, [&](Call& writer, const Matrix& near) {
    copy_exactly(writer, vectors, near.dtype, const_cast<void*>(near.data));
    check_rows(writer, {vectors.name, near}, formula.metric);
  });
  register_rows(call, first, labels);
  if (matrix().is_afar != was_afar) add_parts(call, 0);
  return ids_of(count_from(first, added));
}

void Table::remove_rows(std::span<const int64_t> some) {
  removed.add(some);
  rest_mask = std::make_shared<Lazy<Buffer>>();
  group_lists = std::make_shared<Lazy<GroupLists>>();
}

void Table::seal() {
  for (Part& part : std::exchange(parts, {})) push_part(*this, std::move(part), 0);
  sealed_rows = count();
}

Table Table::keeping(Call& call, const std::vector<int64_t>& kept) const {
  Table table = empty_like(call, *this);
  table.rows = {gather_anywhere(call, matrix(), kept, beside_row(call, matrix().width), Use::kept),
                true};
  table.register_rows(call, 0, labels_at(*this, kept));
  return table;
}

Table Table::copy(Call& call) const {
  Table table = empty_like(call, *this);
  table.rows = {
      copy_anywhere(call, input(), matrix().dtype, beside_row(call, matrix().width), Use::kept),
      true};
  table.sealed_rows = sealed_rows;
  table.register_rows(call, 0, labels_at(*this, count_from(0, count())));
  table.removed = removed;
  return table;
}

}  // namespace nearmost
