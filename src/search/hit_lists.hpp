// The hits of a range search, packed piece by piece and at last joined in the order of the queries.
#pragma once

#include <vector>

#include "nearmost/search.hpp"
#include "runtime/staging.hpp"

namespace nearmost {

/// Room for hits on a call's device.
struct OwnedHits {
  Hits view() const { return {distances.get(), static_cast<int64_t*>(ids.get())}; }

  Buffer distances;
  Buffer ids;
};

OwnedHits scratch_hits(const Call& call, int64_t count, DType dtype);

/// A query's hits, somewhere in an array.
struct QueryHits {
  int64_t query;
  int64_t first;
  int64_t count;
};

class HitLists {
 public:
  /// `dtype` is the distances', and `memory` the result's.
  HitLists(Call& call, DType dtype, Memory memory);

  /// Copies some queries' hits from the call's device. Each query comes once.
  void add(const Hits& hits, std::vector<QueryHits> queries);

  /// `counts` are by query.
  RangeResult deliver(const std::vector<int64_t>& counts);

 private:
  struct Piece {
    OwnedHits hits;
    int64_t count;
    Memory memory;
    std::vector<QueryHits> queries;
  };

  void bring(Piece& piece, Call& to);

  Call& call_;
  Call host_;
  DType dtype_;
  Memory memory_;
  std::vector<Piece> pieces_;
  int64_t bytes_ = 0;
};

}  // namespace nearmost
