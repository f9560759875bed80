// Approximate nearest-neighbour search on a graph, to a recall that is asked for.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "nearmost/index.hpp"

namespace nearmost {

struct GraphOptions {
  std::optional<ArrayView> ids{};  ///< this and the next four are as for ExactIndex
  std::optional<ArrayView> groups{};
  Metric metric = Metric::euclidean;
  std::optional<double> p{};  ///< for minkowski
  bool copy = true;
  std::int64_t degree = 32;  ///< links from each row: 4 to 128
  std::uint64_t seed = 0;
  CallOptions call{};
};

struct CsrOptions {
  std::int64_t entry = 0;  ///< the row at which walks start
  std::optional<ArrayView> ids{};
  std::optional<ArrayView> groups{};
  Metric metric = Metric::euclidean;
  std::optional<double> p{};
  bool copy = true;
  CallOptions call{};
};

struct GraphSearchOptions {
  /// The share of the true neighbours to find, on average: 0.95 unless this or `ef` is given. Exact
  /// search is used where it is the quicker way there.
  std::optional<double> recall{};
  /// Always walks the graph, keeping this many rows, or k if that is more. At most 4,096.
  std::optional<std::int64_t> ef{};
  /// With `ef`, the ids at which to start: one for all queries, one for each, or [queries, m]
  /// padded with -1.
  std::optional<ArrayView> entry{};
  std::optional<ArrayView> allow{};  ///< this and the next three are as for ExactIndex
  std::optional<ArrayView> group{};
  std::optional<ArrayView> exclude{};
  bool include_self = false;
  CallOptions call{};
};

class GraphIndex : public Index {
 public:
  explicit GraphIndex(const ArrayView& data, const GraphOptions& options = {});
  explicit GraphIndex(std::shared_ptr<IndexState> state) : Index(std::move(state)) {}

  /// With links that were made elsewhere: those of row i are `neighbors` from `offsets[i]` to
  /// `offsets[i + 1]`.
  static GraphIndex from_csr(const ArrayView& data, const ArrayView& offsets,
                             const ArrayView& neighbors, const CsrOptions& options = {});

  /// As `knn`, on the index's device. The distances are the true ones of the rows returned.
  SearchResult search(const std::optional<ArrayView>& queries = std::nullopt, std::int64_t k = 10,
                      const GraphSearchOptions& options = {}) const;

  /// Makes `recall` hold for queries like these, at least 100, and not for queries like the rows.
  void calibrate(const ArrayView& queries, const CallOptions& options = {});

  /// A new index with the same graph, and rows of its own.
  GraphIndex to(std::string_view device, const CallOptions& options = {}) const;
};

}  // namespace nearmost
