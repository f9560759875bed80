// Exact search. Results reach Python through the call's allocator, so these return only figures.
#include <new>

#include "bindings.hpp"

namespace nearmost::python {
namespace {

std::optional<ArrayView> array_of(const View* view) {
  return view != nullptr ? std::optional(view->array) : std::nullopt;
}

Stats run_knn(const View& data, std::string_view metric, const View* queries, int64_t k,
              const View* exclude, bool include_self, std::string_view path,
              const CallOptions& call) {
  return knn(data.array, array_of(queries), k,
             {parse_metric(metric), array_of(exclude), include_self, parse_path(path), call})
      .stats;
}

void build(ExactIndex* self, const View& data, std::string_view metric, bool copy,
           const CallOptions& call) {
  new (self) ExactIndex(data.array, {parse_metric(metric), copy, call});
}

Stats search(const ExactIndex& index, const View* queries, int64_t k, const View* exclude,
             bool include_self, std::string_view path, const CallOptions& call) {
  return index
      .search(array_of(queries), k, {array_of(exclude), include_self, parse_path(path), call})
      .stats;
}

}  // namespace

void bind_search(nb::module_& module) {
  using namespace nb::literals;
  using ReleaseGil = nb::call_guard<nb::gil_scoped_release>;
  module.def("knn", &run_knn, "data"_a, "metric"_a, "queries"_a.none(), "k"_a, "exclude"_a.none(),
             "include_self"_a, "path"_a, "call"_a, ReleaseGil());
  nb::class_<ExactIndex>(module, "ExactIndex")
      .def("__init__", &build, ReleaseGil())
      .def("search", &search, "queries"_a.none(), "k"_a, "exclude"_a.none(), "include_self"_a,
           "path"_a, "call"_a, ReleaseGil())
      .def_prop_ro("size", &ExactIndex::size)
      .def_prop_ro("width", &ExactIndex::width)
      .def_prop_ro("metric", [](const ExactIndex& index) { return name_of(index.metric()); })
      .def_prop_ro("device", &ExactIndex::device)
      .def_prop_ro("memory_bytes", &ExactIndex::memory_bytes)
      .def_prop_ro("stats", [](const ExactIndex& index) { return index.stats(); });
}

}  // namespace nearmost::python
