// Exact search. Results reach Python through the call's allocator, so these return only figures.
#include <new>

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

void build(ExactIndex* self, const CallOptions& call, const View& data, std::string_view metric,
           std::optional<double> p, bool copy) {
  new (self) ExactIndex(data.array, {parse_metric(metric), p, copy, call});
}

Stats search(const CallOptions& call, const ExactIndex& index, const View* queries,
             const View* exclude, int64_t k, bool include_self, std::string_view path) {
  return index
      .search(array_of(queries), k, {array_of(exclude), include_self, parse_path(path), call})
      .stats;
}

}  // namespace

void bind_search(nb::module_& module) {
  using namespace nb::literals;
  const nb::call_guard<ReleaseGil> release;
  module.def("knn", &run_knn, "call"_a, "queries"_a.none(), "exclude"_a.none(), "data"_a,
             "metric"_a, "p"_a.none(), "k"_a, "include_self"_a, "path"_a, release);
  module.def("search", &search, "call"_a, "index"_a, "queries"_a.none(), "exclude"_a.none(), "k"_a,
             "include_self"_a, "path"_a, release);
  nb::class_<ExactIndex> index_class(module, "ExactIndex");
  index_class.def("__init__", &build, "call"_a, "data"_a, "metric"_a, "p"_a.none(), "copy"_a,
                  release);
  bind_index_facts(index_class);
}

}  // namespace nearmost::python
