// Reads the files of FAISS's `write_index`: IndexFlat, IndexHNSWFlat, and either in an IndexIDMap.
#include <algorithm>
#include <array>
#include <cctype>

#include "storage/foreign.hpp"

namespace nearmost {
namespace {

/// By the start of their tags, the longest first.
constexpr auto kOtherTypes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"IwFl", "IndexIVFFlat"},
    {"IwPQ", "IndexIVFPQ"},
    {"IwSq", "IndexIVFScalarQuantizer"},
    {"IxPq", "IndexPQ"},
    {"IxSQ", "IndexScalarQuantizer"},
    {"IxPT", "IndexPreTransform"},
    {"IxHe", "IndexLSH"},
    {"IxRF", "IndexRefine"},
    {"IPfs", "IndexPQFastScan"},
    {"IHNp", "IndexHNSWPQ"},
    {"IHNs", "IndexHNSWSQ"},
    {"IHN2", "IndexHNSW2Level"},
    {"IHfP", "IndexHNSWFlatPanorama"},
    {"IxMp", "IndexIDMap"},
    {"IxM2", "IndexIDMap2"},
    {"IHc", "IndexHNSWCagra"},
    {"INS", "IndexNSG"},
    {"Iw", "IndexIVF"},
    {"Iv", "IndexIVF"},
    {"IB", "IndexBinary"},
});

std::string take_tag(Cursor& cursor) {
  const auto tag = cursor.take<std::array<char, 4>>();
  return {tag.begin(), tag.end()};
}

bool is_tag(const std::string& tag) {
  return tag[0] == 'I' &&
         std::ranges::all_of(tag, [](unsigned char c) { return std::isalnum(c) != 0; });
}

[[noreturn]] void refuse_type(const Source& source, const std::string& tag) {
  if (tag == "null")
    throw FormatError(source.name() + " is a FAISS index that was written without its vectors");
  if (!is_tag(tag)) source.refuse("it has no FAISS tag where an index should start");
  const auto* known = std::ranges::find_if(
      kOtherTypes, [&](const auto& type) { return tag.starts_with(type.first); });
  throw FormatError(message(
      source.name(), " holds a FAISS ", known != kOtherTypes.end() ? known->second : "index",
      " (tag ", tag, "); nearmost reads IndexFlat and IndexHNSWFlat, also within one IndexIDMap"));
}

Metric metric_of(const Source& source, int32_t code) {
  constexpr std::array kFirst{Metric::dot, Metric::sqeuclidean, Metric::manhattan,
                              Metric::chebyshev, Metric::minkowski};
  constexpr auto kLater = std::to_array<std::string_view>(
      {"Canberra", "BrayCurtis", "JensenShannon", "Jaccard", "NaNEuclidean", "GOWER"});
  constexpr int32_t kFirstLater = 20;
  if (code >= 0 && code < std::ssize(kFirst)) return kFirst[code];
  if (code < kFirstLater || code >= kFirstLater + std::ssize(kLater))
    source.refuse("its metric's code is ", code);
  const std::string_view name = kLater[code - kFirstLater];
  if (name == "Jaccard") return Metric::jaccard;
  throw FormatError(
      message(source.name(), " uses FAISS's METRIC_", name, ", which nearmost does not have"));
}

/// Every index starts so, and an inner one must agree with those around it.
void read_start(Cursor& cursor, ForeignIndex& index) {
  const Source& source = cursor.source();
  const auto width = cursor.take<int32_t>();
  const auto count = cursor.take<int64_t>();
  cursor.skip(2 * 8 + 1);
  const auto code = cursor.take<int32_t>();
  const double argument = code > 1 ? cursor.take<float>() : 0;
  const Metric metric = metric_of(source, code);
  if (width < 1 || count < 0) source.refuse("it has ", count, " rows of width ", width);
  if (index.metric && (width != index.width || count != index.count || metric != index.metric))
    source.refuse("the index within it has another size or metric");
  index.width = width;
  index.count = cursor.need(count, 1);
  index.metric = metric;
  if (metric == Metric::minkowski && (argument != 0 || !index.p)) index.p = argument;
}

/// FAISS writes an array's length before it.
int64_t take_length(Cursor& cursor, int64_t expected) {
  if (cursor.take<int64_t>() != expected)
    cursor.source().refuse("the array at byte ", cursor.offset(), " does not have ", expected,
                           " items");
  return expected;
}

void read_flat(Cursor& cursor, const std::string& tag, ForeignIndex& index) {
  if (tag != "IxFI" && tag != "IxF2" && tag != "IxFl") refuse_type(cursor.source(), tag);
  read_start(cursor, index);
  const int64_t values =
      take_length(cursor, cursor.need(index.count, 4 * index.width) * index.width);
  index.first_row = cursor.offset();
  index.row_step = 4 * index.width;
  cursor.skip(values, 4);
}

void read_links(Cursor& cursor, ForeignIndex& index) {
  const Source& source = cursor.source();
  cursor.skip(cursor.take<uint64_t>(), 8);                            // the levels' probabilities
  const auto places = cursor.take<int32_t>(cursor.take<uint64_t>());  // by level: those below it
  if (places.size() < 2 || places[0] != 0 || places[1] < 1 || places[1] > kLargestForeignDegree ||
      !std::ranges::is_sorted(places) || index.count > kMostNodes)
    source.refuse("its levels' sizes are impossible");
  const auto levels = cursor.take<int32_t>(take_length(cursor, index.count));
  const auto offsets = cursor.take<uint64_t>(take_length(cursor, index.count + 1));
  uint64_t total = 0;
  for (int64_t row = 0; row < index.count; ++row) {
    if (levels[row] < 1 || levels[row] >= std::ssize(places) || offsets[row] != total)
      source.refuse("row ", row, " has an impossible level or offset");
    total += places[levels[row]];
  }
  if (offsets.back() != total) source.refuse("its last offset is wrong");
  cursor.need(take_length(cursor, static_cast<int64_t>(total)), 4);

  index.degree = places[1];
  index.links.resize(index.count * index.degree);
  for (int64_t row = 0; row < index.count; ++row) {
    uint32_t* links = &index.links[row * index.degree];
    uint32_t* end = links + index.degree;
    cursor.take(links, 4 * index.degree);
    cursor.skip(places[levels[row]] - index.degree, 4);
    std::fill(std::find(links, end, kNoRow), end, kNoRow);
    if (std::any_of(links, end,
                    [&](uint32_t link) { return link != kNoRow && link >= index.count; }))
      source.refuse("row ", row, " links to a row that does not exist");
  }
  cursor.skip(5, 4);  // the entry, the top level and settings
}

}  // namespace

std::optional<ForeignIndex> read_faiss(Call& call, const Source& source) {
  if (source.size() < 4) return std::nullopt;
  Cursor cursor(call, source);
  std::string tag = take_tag(cursor);
  if (!is_tag(tag)) return std::nullopt;
  ForeignIndex index;
  const bool has_ids = tag == "IxMp" || tag == "IxM2";
  if (has_ids) {
    read_start(cursor, index);
    tag = take_tag(cursor);
  }
  if (tag == "IHNf") {
    read_start(cursor, index);
    read_links(cursor, index);
    tag = take_tag(cursor);
  }
  read_flat(cursor, tag, index);
  if (has_ids) index.ids = cursor.take<int64_t>(take_length(cursor, index.count));
  cursor.expect_end();
  return index;
}

}  // namespace nearmost
