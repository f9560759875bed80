// Exact search of a table, among the rows that each query may return.
#pragma once

#include <map>

#include "table/restriction.hpp"

namespace nearmost {

/// Runs the steps of a search that takes its queries in several, and adds up their figures.
class Steps {
 public:
  /// If `is_whole`, they are all of the call's queries, and progress counts them.
  Steps(Call& call, const ExactSearch& search, bool is_whole)
      : call_(call), search_(search), is_whole_(is_whole) {}

  /// `find` returns how many of the queries it has left unanswered.
  void run(const std::vector<int64_t>& queries, const std::function<int64_t(ExactSearch&)>& find);

 private:
  Call& call_;
  const ExactSearch& search_;
  bool is_whole_;
  int64_t answered_ = 0;
  int64_t direct_queries_ = 0;
  std::map<std::string, int64_t> by_path_;
};

/// Throws if a query is not one that the metric takes.
void check_queries(Call& call, const ExactSearch& search);

/// `problem` is the whole search, unfiltered.
double exact_seconds(const Table& table, const Problem& problem, const Share& share,
                     const Traits& traits);

/// The queries have been checked.
void search_shares(Call& call, const Table& table, Restriction& restriction, const Problem& problem,
                   Path asked, const std::vector<Share>& shares, Steps& steps);

/// For all of a call's queries.
void search_table(Call& call, const Table& table, Restriction& restriction, const Problem& problem,
                  Path asked, ExactSearch& search);

}  // namespace nearmost
