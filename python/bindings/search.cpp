// Exact search. Results reach Python through the call's allocator, so these return only figures.
#include "bindings.hpp"

namespace nearmost::python {
namespace {

Stats run_knn(const CallOptions& call, const View* queries, const View* exclude, const View& data,
              std::string_view metric, std::optional<double> p, int64_t k, bool include_self,
              std::string_view path) {
  return knn(data.array, array_of(queries), k,
             {parse_metric(metric), p, array_of(exclude), include_self, parse_path(path), call})
      .stats;
}

/// The views are each result's distances and then its ids.
Stats run_merge(const CallOptions& call, const std::vector<const View*>& views, int64_t k) {
  std::vector<ResultView> results;
  for (std::size_t i = 0; i + 1 < views.size(); i += 2)
    results.push_back({views[i]->array, views[i + 1]->array});
  return merge(results, k, call).stats;
}

}  // namespace

void bind_search(nb::module_& module) {
  using namespace nb::literals;
  const nb::call_guard<ReleaseGil> release;
  module.def("knn", &run_knn, "call"_a, "queries"_a.none(), "exclude"_a.none(), "data"_a,
             "metric"_a, "p"_a.none(), "k"_a, "include_self"_a, "path"_a, release);
  module.def("merge", &run_merge, release);
}

}  // namespace nearmost::python
