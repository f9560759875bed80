// Approximate nearest-neighbour search on a graph, to a recall that is asked for.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "nearmost/search.hpp"

namespace nearmost {

struct GraphOptions {
  Metric metric = Metric::euclidean;
  std::optional<double> p{};  ///< for minkowski
  /// If false the rows are borrowed where possible: they must outlive the index and not change.
  bool copy = true;
  std::int64_t degree = 32;  ///< links from each row: 4 to 128
  std::uint64_t seed = 0;
  CallOptions call{};
};

struct CsrOptions {
  std::int64_t entry = 0;  ///< the row at which walks start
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
  /// With `ef`, the rows at which to start: one for all queries, one for each, or [queries, m]
  /// padded with -1.
  std::optional<ArrayView> entry{};
  std::optional<ArrayView> exclude{};  ///< as for `knn`
  bool include_self = false;
  CallOptions call{};
};

/// Any number of threads may search it at once. Copies share one index.
class GraphIndex {
 public:
  explicit GraphIndex(const ArrayView& data, const GraphOptions& options = {});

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
  GraphIndex to(std::string_view device, CallOptions options = {}) const;

  std::int64_t size() const;
  std::int64_t width() const;
  Metric metric() const;
  const std::string& device() const;
  /// The bytes that the index owns on its device.
  std::int64_t memory_bytes() const;
  /// The figures of the build.
  const Stats& stats() const;

 private:
  struct State;
  explicit GraphIndex(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace nearmost
