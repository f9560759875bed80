// A graph's links on the host: the same whichever device built it or will walk it.
#pragma once

#include <span>
#include <vector>

#include "backends/walking.hpp"
#include "runtime/call.hpp"
#include "table/removals.hpp"

namespace nearmost {

/// As Level, with empty arrays for its null ones.
struct LevelLinks {
  std::vector<uint32_t> links{};
  std::vector<int64_t> offsets{};
  int64_t degree = 0;
  std::vector<uint32_t> rows{};
  std::vector<uint32_t> below{};

  /// These two are for a level with no offsets.
  int64_t nodes() const { return std::ssize(links) / degree; }
  std::span<const uint32_t> links_of(int64_t node) const {
    return {&links[node * degree], static_cast<std::size_t>(degree)};
  }
};

struct Topology {
  std::vector<LevelLinks> levels;
  std::vector<uint32_t> starts;
  std::vector<uint32_t> copies;
  /// If so, only the upper levels lead from one cluster to another, and a walk takes more care
  /// there.
  bool is_in_pieces = false;
};

/// Throws FormatError unless every node that it names exists.
void check_topology(const Topology& topology, int64_t rows);

/// By a node's old number, its new one or kNoRow.
using Numbering = std::vector<uint32_t>;

void renumber(std::vector<uint32_t>& nodes, const Numbering& numbers);

/// Leaves just these nodes, which ascend.
Numbering keep_nodes(LevelLinks& level, const std::vector<int64_t>& kept);
/// The same for the lowest level, whose nodes are rows. The others are in no level above it.
void keep_rows(Topology& topology, const std::vector<int64_t>& kept);

std::vector<uint64_t> fingerprints_of(Call& call, const Matrix& rows, Metric metric);

/// Chains equal rows, as Copies has them, and returns the first of each. Rows are taken for equal
/// if their 64-bit fingerprints are.
std::vector<uint32_t> chain_copies(Call& call, const std::vector<uint64_t>& prints,
                                   const Removals& removed, std::vector<uint32_t>& copies);

/// A follower links to its first, for a walk that starts from it.
void link_followers(Topology& topology, const std::vector<uint32_t>& firsts);

}  // namespace nearmost
