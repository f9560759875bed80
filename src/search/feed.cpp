// Hands a search its segments one after another, when some are not ready on the device.
#include "search/feed.hpp"

#include <algorithm>

#include "core/element.hpp"

namespace nearmost {
namespace {

/// Only the sieve can do without most of the rows.
bool must_pass(const Segment& segment, Path path) {
  if (segment.view.rows.is_afar) return !segment.is_encoded || path != Path::sieve;
  return segment.is_passing;
}

}  // namespace

bool Feed::is_needed(const Segments& segments, Path path) {
  return std::ranges::any_of(segments,
                             [&](const Segment& segment) { return must_pass(segment, path); });
}

Feed::Feed(Call& call, const Segments& segments, Path path)
    : call_(call), segments_(segments), path_(path) {
  plan();
}

void Feed::change_path(Path path) {
  const bool is_alike = std::ranges::all_of(segments_, [&](const Segment& each) {
    return must_pass(each, path) == must_pass(each, path_);
  });
  path_ = path;
  if (!is_alike) plan();
}

void Feed::plan() {
  turns_.clear();
  current_ = {};
  conveyor_.reset();
  Matrix all = segments_.front().view.rows;
  all.count = 0;
  for (const Segment& segment : segments_) all.count += segment.view.rows.count;
  const DType dtype = stored_as(all.dtype);
  const int64_t length =
      piece_rows(call_, all, dtype, code_bytes(call_, all.width) + kEncodingRowBytes);

  std::vector<Input> pieces;
  for (const Segment& segment : segments_) {
    if (!must_pass(segment, path_)) {
      turns_.push_back({&segment, std::nullopt});
      continue;
    }
    const std::size_t before = pieces.size();
    cut(input_of(call_, "data", segment.view.rows, segment.view.first_row), length, pieces);
    for (std::size_t piece = before; piece < pieces.size(); ++piece)
      turns_.push_back({&segment, piece});
  }
  conveyor_.emplace(call_, std::move(pieces), dtype);
}

const Segment& Feed::at(int64_t turn) {
  const auto [whole, piece] = turns_[turn];
  current_ = {};
  if (!piece) return *whole;
  SegmentView view;
  view.rows = conveyor_->bring(*piece);
  view.first_row = conveyor_->pieces()[*piece].first_row;
  if (whole->view.ids != nullptr)
    view.ids = whole->view.ids + (view.first_row - whole->view.first_row);
  view.frame.metric = whole->formula.metric;
  current_ = {.view = view, .formula = whole->formula, .ids_ascend = whole->ids_ascend};
  if (needs_encoding(current_.formula.metric, path_))
    current_ = encode_segment(call_, current_, Use::scratch);
  return current_;
}

}  // namespace nearmost
