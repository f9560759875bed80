// What every kind of index holds: its rows on one device, encoded for exact search.
#pragma once

#include "runtime/choice.hpp"
#include "search/request.hpp"
#include "search/segment.hpp"

namespace nearmost {

class IndexedRows {
 public:
  /// By which "auto" chooses an index's device.
  static Job job_for(const Input& data, Formula formula);

  IndexedRows() = default;
  /// Throws if a row is not one that the metric takes. `metric` is as the caller named it.
  IndexedRows(Call& call, const Input& data, Metric metric, Formula formula, bool copies,
              bool counts_progress);

  Backend& backend() const { return *backend_; }
  const Matrix& matrix() const { return rows_.matrix; }
  const Segments& segments() const { return segments_; }
  Metric metric() const { return metric_; }
  Formula formula() const { return formula_; }
  /// With `metric`, it gives `formula`.
  std::optional<double> p() const;
  /// Where the caller had the rows, and gets results that have no queries.
  Memory home() const { return home_; }
  void set_home(Memory home) { home_ = home; }
  int64_t bytes() const;

  /// Throws if a search asks for another device than the index's.
  void check_device(const std::string& asked) const;

  /// Exactly. It finishes the call.
  SearchResult search(Call& call, const Request& request, Path path) const;

 private:
  Backend* backend_ = nullptr;
  Metric metric_ = Metric::euclidean;
  Formula formula_;
  Memory home_;
  Resident rows_;
  Segments segments_;
};

}  // namespace nearmost
