// An index's current version, and how an update replaces it.
#pragma once

#include "graph/linked.hpp"
#include "nearmost/index.hpp"

namespace nearmost {

struct Version {
  Table table;
  std::optional<Linked> linked{};
  bool is_graph_mapped = false;
  /// Set while the arrays came from a file whose checksums have not been verified. Damage must
  /// not pass from there into an update or another file.
  std::function<void(Call&)> verify{};
};

class IndexState {
 public:
  /// Changes a copy of the current version.
  using Change = std::function<void(Call&, Version&)>;

  /// Runs `make` on the device that the options ask for.
  static std::shared_ptr<IndexState> make(const CallOptions& options, const Job& job,
                                          const std::function<Version(Call&)>& make);

  IndexState(Version version, Stats stats);

  const Stats& stats() const { return stats_; }
  std::shared_ptr<const Version> current() const;

  /// Progress counts up to `total`.
  void update(const CallOptions& options, int64_t total, const Change& change);
  /// As a step of `call`. `before_commit` may still throw.
  std::shared_ptr<const Version> update(Call& call, const Change& change,
                                        const std::function<void()>& before_commit);

  std::shared_ptr<IndexState> copy_to(std::string_view device, CallOptions options) const;

 private:
  Stats stats_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Version> current_;
  Turns updates_;
};

/// The table of a new index, checked and encoded.
Table make_table(Call& call, const Input& data, const IndexOptions& options,
                 int64_t graph_row_bytes = 0);

/// Brings the graph up to date.
void link_all(Call& call, Version& version);

/// After rows came or went: mends the graph and frees the removed rows' room, when either is due.
void tidy(Call& call, Version& version);

/// Throws if a graph cannot have so many rows.
void check_node_count(int64_t rows);

}  // namespace nearmost
