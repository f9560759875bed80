// Reads the files of hnswlib's `save_index`.
#include "storage/foreign.hpp"

namespace nearmost {
namespace {

struct Header {
  uint64_t links_offset;
  uint64_t capacity;
  uint64_t count;
  uint64_t record_bytes;
  uint64_t label_offset;
  uint64_t row_offset;
  int32_t top_level;
  uint32_t entry;
  uint64_t upper_degree;
  uint64_t degree;
  uint64_t m;
  double level_factor;
  uint64_t ef_construction;

  bool is_possible() const {
    constexpr uint64_t kLongestRecord = uint64_t{1} << 32U;
    return degree >= 1 && degree <= kLargestForeignDegree &&
           upper_degree <= kLargestForeignDegree && row_offset == 4 + 4 * degree &&
           label_offset > row_offset && label_offset < kLongestRecord && label_offset % 4 == 0 &&
           record_bytes == label_offset + 8 && count <= kMostNodes;
  }
};

/// What a record starts with.
struct LinkCount {
  uint16_t links;
  uint8_t flags;
  uint8_t unused;
};

void read_record(Cursor& cursor, int64_t row, ForeignIndex& index) {
  const auto start = cursor.take<LinkCount>();
  if (start.links > index.degree)
    cursor.source().refuse("row ", row, " has more links than places");
  uint32_t* links = &index.links[row * index.degree];
  cursor.take(links, 4 * int64_t{start.links});
  if (std::any_of(links, links + start.links, [&](uint32_t link) { return link >= index.count; }))
    cursor.source().refuse("row ", row, " links to a row that does not exist");
  cursor.skip(index.degree - start.links + index.width, 4);
  index.ids->push_back(cursor.take<int64_t>());
  if ((start.flags & 1U) != 0) index.deleted.push_back(row);
}

}  // namespace

std::optional<ForeignIndex> read_hnswlib(Call& call, const Source& source) {
  Cursor cursor(call, source);
  if (source.size() < 8 || Cursor(call, source).take<uint64_t>() != 0) return std::nullopt;
  const auto header = cursor.take<Header>();
  if (!header.is_possible()) return std::nullopt;

  const auto record_bytes = static_cast<int64_t>(header.record_bytes);
  ForeignIndex index{.count = cursor.need(header.count, record_bytes),
                     .width = static_cast<int64_t>(header.label_offset - header.row_offset) / 4,
                     .first_row = cursor.offset() + static_cast<int64_t>(header.row_offset),
                     .row_step = record_bytes,
                     .ids = std::vector<int64_t>(),
                     .degree = static_cast<int64_t>(header.degree)};
  index.links.resize(index.count * index.degree, kNoRow);
  for (int64_t row = 0; row < index.count; ++row) read_record(cursor, row, index);
  for (int64_t row = 0; row < index.count; ++row) {
    const auto bytes = cursor.take<uint32_t>();
    if (bytes % (4 + 4 * header.upper_degree) != 0)
      source.refuse("row ", row, " has part of a level");
    cursor.skip(bytes);
  }
  cursor.expect_end();
  return index;
}

}  // namespace nearmost
