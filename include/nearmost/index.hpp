// Indexes: rows with ids, kept on one device to be searched, changed and saved.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "nearmost/search.hpp"

namespace nearmost {

struct IndexOptions {
  /// One for each row, distinct and not negative. By default a row's id is its number.
  std::optional<ArrayView> ids{};
  /// An integer for each row, or one for all: a tenant or a class, to which a query can be kept.
  std::optional<ArrayView> groups{};
  Metric metric = Metric::euclidean;
  std::optional<double> p{};  ///< for minkowski: at least 1, and 2 by default
  /// If false the rows are borrowed where possible: they must outlive the index and not change.
  bool copy = true;
  CallOptions call{};
};

struct SearchOptions {
  /// The ids that may be returned. Unknown ones are ignored.
  std::optional<ArrayView> allow{};
  /// The group that each query is kept to, or one for all.
  std::optional<ArrayView> group{};
  std::optional<ArrayView> exclude{};  ///< as for `knn`
  bool include_self = false;
  Path path = Path::automatic;
  CallOptions call{};
};

struct WithinOptions {
  std::optional<std::int64_t> limit{};  ///< keeps only each query's nearest so many
  std::optional<ArrayView> allow{};
  std::optional<ArrayView> group{};
  std::optional<ArrayView> exclude{};
  CallOptions call{};
};

struct AddOptions {
  /// By default they count on from the largest that the index has ever held.
  std::optional<ArrayView> ids{};
  std::optional<ArrayView> groups{};  ///< needed if the index has groups
  CallOptions call{};
};

class IndexState;

/// What every kind of index does. Any number of threads may use one at once: a search sees each
/// update whole or not at all, and an update that throws changes nothing. Copies share one index.
class Index {
 public:
  /// Every row whose returned distance is at most `radius`, exactly. With no queries, each row is
  /// searched among the others. Throws ValueError if the result would not fit in memory.
  RangeResult within(const std::optional<ArrayView>& queries, double radius,
                     const WithinOptions& options = {}) const;

  /// Returns the rows' ids. A row replaces any that has its id.
  Array add(const ArrayView& vectors, const AddOptions& options = {});
  /// Returns how many of the ids were there.
  std::int64_t remove(const ArrayView& ids, const CallOptions& options = {});

  /// The rows with these ids, in the index's type; bfloat16 comes back as float32.
  Array get(const ArrayView& ids, const CallOptions& options = {}) const;
  bool contains(std::int64_t id) const;
  /// On the host, oldest row first. That is also the order of results that have no queries.
  Array ids(const CallOptions& options = {}) const;
  /// In the same order, if the index has groups.
  std::optional<Array> groups(const CallOptions& options = {}) const;

  /// Whatever happens, `path` holds the old file or the whole new one.
  void save(const std::filesystem::path& path, const CallOptions& options = {}) const;
  /// What `save` would write.
  std::string to_bytes(const CallOptions& options = {}) const;

  std::int64_t size() const;
  std::int64_t width() const;
  DType dtype() const;
  Metric metric() const;
  const std::string& device() const;
  /// The bytes that the index owns on its device.
  std::int64_t memory_bytes() const;
  /// The figures of the build or the load.
  const Stats& stats() const;

 protected:
  explicit Index(std::shared_ptr<IndexState> state) : state_(std::move(state)) {}

  IndexState& state() const { return *state_; }

 private:
  std::shared_ptr<IndexState> state_;
};

/// Rows encoded for many exact searches.
class ExactIndex : public Index {
 public:
  explicit ExactIndex(const ArrayView& data, const IndexOptions& options = {});
  explicit ExactIndex(std::shared_ptr<IndexState> state) : Index(std::move(state)) {}

  /// As `knn`. The search runs on the index's device.
  SearchResult search(const std::optional<ArrayView>& queries = std::nullopt, std::int64_t k = 10,
                      const SearchOptions& options = {}) const;

  /// A new index, with rows of its own.
  ExactIndex to(std::string_view device, const CallOptions& options = {}) const;
};

}  // namespace nearmost
