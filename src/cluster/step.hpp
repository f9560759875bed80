// What k-means asks of the shards that hold its rows, and what they reply.
//
// A step says all that a shard needs to take it, so one that has lost its memory, or never had any,
// gives the same reply. Versions only let a shard reuse what it still has.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cluster/population.hpp"

namespace nearmost {

/// Dense rows, of the centres' type or of the data's stored one.
using PackedRows = std::vector<char>;

/// Each row's label is its nearest of these centres, or 0 if there are none.
struct Labelling {
  uint64_t version = 0;
  PackedRows centres;
  std::vector<int32_t> live;  ///< empty if all take part
  /// If there are shifts, they are how far each centre has moved since the version before.
  std::vector<float> shifts;
  uint64_t largest_shift = 0;
};

/// Each row's cost comes from its distance to its label's centre here, or is 1 if there are none.
struct Pricing {
  uint64_t version = 0;
  Costing costing;
  PackedRows centres;
  /// Under `keeps_lesser`: the centres whose nearest gave each row its cost in the version before.
  PackedRows earlier;
};

/// A dart that has fallen on a run of rows.
struct Throw {
  RowSpan run;
  Dart dart;
};

struct ShardStep {
  enum class Kind : uint8_t { survey, fetch, list_weights, tally, price, draw, conclude };

  struct Terms {
    Kind kind = Kind::survey;
    DType dtype = DType::float32;  ///< as the rows are stored
    int64_t width = 0;
    Metric metric = Metric::euclidean;
    Path path = Path::automatic;
    Weighing weighing = Weighing::usual;  ///< of a tally
    uint64_t sums_version = 0;
    ClusterSums sums{};  ///< with no digits
    double weight_scale = 1;
    Frame frame{};  ///< with no centre
    bool squares_distances = false;
  };

  Terms terms;
  std::vector<double> frame_centre;
  Labelling labelling;
  Pricing pricing;
  std::vector<int64_t> numbers;  ///< of rows to fetch
  std::vector<Throw> throws;
};

/// A row that was fetched or drawn.
struct Catch {
  int64_t place;  ///< among the step's numbers or throws
  int64_t number;
  double cost;
};

struct Reply {
  struct Terms {
    Range range;
    Range weight_range;
    bool is_weighted = false;
    int64_t rows = 0;
    int64_t rows_measured = 0;
  };

  Terms terms;
  std::vector<int64_t> sums;    ///< digits, or a conclusion's counts
  std::vector<double> totals;   ///< of each run's weighted costs; or each row's weight
  std::vector<RowSpan> pieces;  ///< in order; each starts a run
  std::vector<Catch> catches;
  PackedRows rows;  ///< those of the catches

  /// Makes it the reply of its own shards and of those that follow them.
  void join(const Reply& later);
};

/// For machines with the same build of nearmost. `unpack` throws if the bytes are no such message.
std::string pack(const ShardStep& step);
std::string pack(const Reply& reply);
template <class Message>
Message unpack(std::string_view bytes);

}  // namespace nearmost
