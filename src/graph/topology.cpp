// A graph's links on the host: checking and renumbering them, and chaining equal rows.
#include "graph/topology.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "nearmost/error.hpp"
#include "runtime/afar.hpp"

namespace nearmost {
namespace {

bool are_below(const std::vector<uint32_t>& nodes, int64_t count, bool may_be_none) {
  const uint32_t shift = may_be_none ? 1 : 0;  // kNoRow wraps round to 0
  uint32_t most = 0;
  for (const uint32_t node : nodes) most = std::max(most, node + shift);
  return nodes.empty() || most < count + shift;
}

}  // namespace

void check_topology(const Topology& topology, int64_t rows) {
  bool is_sound = true;
  int64_t nodes = rows;
  for (const LevelLinks& level : topology.levels) {
    is_sound =
        is_sound && are_below(level.rows, rows, false) && are_below(level.below, nodes, false);
    nodes = level.rows.empty() ? rows : std::ssize(level.rows);
    is_sound = is_sound && are_below(level.links, nodes, true);
  }
  if (!is_sound || !are_below(topology.starts, nodes, false))
    throw FormatError("the index came from a damaged file: it has links to rows that do not exist");
}

void renumber(std::vector<uint32_t>& nodes, const Numbering& numbers) {
  for (uint32_t& node : nodes) node = node < numbers.size() ? numbers[node] : kNoRow;
}

Numbering keep_nodes(LevelLinks& level, const std::vector<int64_t>& kept) {
  Numbering numbers(level.nodes(), kNoRow);
  for (std::size_t i = 0; i < kept.size(); ++i) numbers[kept[i]] = i;
  const auto keep = [&](std::vector<uint32_t>& values, int64_t width) {
    if (values.empty()) return;
    for (int64_t node = 0; node < std::ssize(kept); ++node) {
      if (kept[node] != node)
        std::copy_n(&values[kept[node] * width], width, &values[node * width]);
    }
    values.resize(kept.size() * width);
  };
  keep(level.links, level.degree);
  keep(level.rows, 1);
  keep(level.below, 1);
  renumber(level.links, numbers);
  return numbers;
}

void keep_rows(Topology& topology, const std::vector<int64_t>& kept) {
  const Numbering numbers = keep_nodes(topology.levels[0], kept);
  renumber(topology.levels.size() > 1 ? topology.levels[1].below : topology.starts, numbers);
  for (LevelLinks& level : topology.levels) renumber(level.rows, numbers);
  if (topology.copies.empty()) return;
  const std::vector<uint32_t> old = std::exchange(topology.copies, {});
  const Copies copies{old.data(), static_cast<uint32_t>(old.size())};
  for (const int64_t row : kept) {
    const uint32_t after = copies.after(row);
    topology.copies.push_back((old[row] & Copies::kFollows) |
                              (after != Copies::kEnd ? numbers[after] & Copies::kEnd : after));
  }
}

std::vector<uint32_t> chain_copies(Call& call, const std::vector<uint64_t>& prints,
                                   const Removals& removed, std::vector<uint32_t>& copies) {
  constexpr int64_t kAhead = 16;
  const auto rows = std::ssize(prints);
  std::vector<uint32_t> latest(std::bit_ceil<uint64_t>(2 * rows), kNoRow);
  const uint64_t mask = latest.size() - 1;
  std::vector<uint32_t> firsts;
  firsts.reserve(rows);
  copies.assign(rows, Copies::kEnd);
  for (int64_t row = 0; row < rows; ++row) {
    if (row % (1 << 20) == 0) call.advance(0);
    if (row + kAhead < rows) __builtin_prefetch(&latest[prints[row + kAhead] & mask]);
    if (removed.has(row)) continue;
    uint64_t place = prints[row] & mask;
    while (latest[place] != kNoRow && prints[latest[place]] != prints[row])
      place = (place + 1) & mask;
    const uint32_t before = std::exchange(latest[place], row);
    if (before == kNoRow) {
      firsts.push_back(row);
    } else {
      copies[before] = (copies[before] & Copies::kFollows) | row;
      copies[row] |= Copies::kFollows;
    }
  }
  if (std::ssize(firsts) == rows - removed.count()) copies = {};
  return firsts;
}

void link_followers(Topology& topology, const std::vector<uint32_t>& firsts) {
  if (topology.copies.empty()) return;
  LevelLinks& lowest = topology.levels[0];
  const Copies copies{topology.copies.data(), static_cast<uint32_t>(topology.copies.size())};
  for (const uint32_t first : firsts) {
    for (uint32_t row = copies.after(first); row != Copies::kEnd; row = copies.after(row))
      lowest.links[row * lowest.degree] = first;
  }
}

std::vector<uint64_t> fingerprints_of(Call& call, const Matrix& rows, Metric metric) {
  if (rows.count == 0) return {};
  return at_rows(call, rows, [&](Call& reader, const Matrix& near) {
    const auto prints = reader.allocate<uint64_t>(rows.count, Use::scratch);
    reader.queue().fingerprint(near, metric == Metric::cosine, prints.get());
    return reader.download(prints.get(), rows.count);
  });
}

}  // namespace nearmost
