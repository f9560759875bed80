// k-means over rows that are spread over processes or machines. The caller carries the messages.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "nearmost/cluster.hpp"

namespace nearmost {

/// A run of one fit's rows. It keeps them on its device if they fit, and remembers what spares the
/// next step work. It needs no such memory: a shard that is made anew can take any step.
class KMeansShard {
 public:
  /// `rows` is [rows, width] and `weights` [rows]. Both are borrowed. `first_row` is the number of
  /// its first among the rows of all shards. "auto" picks the device by `k`.
  KMeansShard(const ArrayView& rows, const std::optional<ArrayView>& weights,
              std::int64_t first_row, std::int64_t k, std::string_view device = {});

  /// Returns its reply to a step. Any thread may call it.
  std::string take(std::string_view step);

  /// Writes what a fit would hold for its rows, given the last step that the fit asked for.
  void label(std::string_view last_step, const OutputView& labels, const OutputView& distances);

  /// One reply for several, which are in the order of their shards' rows. Replies that were joined
  /// can be joined again.
  static std::string join(std::span<const std::string_view> replies);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Has every shard take a step, and returns their replies, joined.
using AskAllShards = std::function<std::string(const std::string& step)>;

/// As `kmeans` on the shards' rows, which together have this shape and type. The options have no
/// `weights` or `max_samples`, and the fit leaves `labels` and `distances` to the shards.
KMeansFit kmeans_over_shards(const Shape& shape, DType dtype, std::int64_t k,
                             const AskAllShards& ask, const KMeansOptions& options = {});

}  // namespace nearmost
