// One search of an index: the version that it sees, its arguments and its call.
#pragma once

#include "index/state.hpp"
#include "table/restriction.hpp"

namespace nearmost {

class Lookup {
 public:
  Lookup(const IndexState& state, const std::optional<ArrayView>& queries, int64_t k,
         const SearchOptions& options, const CallOptions& call_options);

  const Version& version() const { return *version_; }
  const Table& table() const { return version_->table; }
  const Request& request() const { return request_; }
  /// Its rows are those that are not removed.
  const Problem& problem() const { return problem_; }
  Call& call() { return call_; }
  Restriction& restriction() { return restriction_; }
  const OwnRows& own() const { return own_; }

  /// From here on, the problem and the restriction are those of just these queries.
  void focus(RowSpan queries);

  /// Both finish the call. `find` is given each block of the queries, in focus.
  SearchResult answer(const VisitSearch& find);
  SearchResult answer_exactly(Path path);

  Stats finish();

 private:
  std::shared_ptr<const Version> version_;
  Request request_;
  Problem problem_;
  Call call_;
  Restriction restriction_;
  OwnRows own_;
  std::shared_ptr<int64_t> own_numbers_;
  std::shared_ptr<int64_t> own_ids_;
};

}  // namespace nearmost
