// Graph search. Results reach Python through the call's allocator, so a search returns only
// figures.
#include "bindings.hpp"

namespace nearmost::python {
namespace {

GraphIndex build(const CallOptions& call, const View& data, const View* ids, const View* groups,
                 std::string_view metric, std::optional<double> p, bool copy, int64_t degree,
                 int64_t seed) {
  return GraphIndex(data.array, {array_of(ids), array_of(groups), parse_metric(metric), p, copy,
                                 degree, static_cast<uint64_t>(seed), call});
}

GraphIndex from_csr(const CallOptions& call, const View& data, const View& offsets,
                    const View& neighbors, const View* ids, const View* groups,
                    std::string_view metric, std::optional<double> p, bool copy, int64_t entry) {
  return GraphIndex::from_csr(
      data.array, offsets.array, neighbors.array,
      {entry, array_of(ids), array_of(groups), parse_metric(metric), p, copy, call});
}

Stats search(const CallOptions& call, const GraphIndex& index, const View* queries,
             const View* allow, const View* group, const View* exclude, const View* entry,
             int64_t k, std::optional<double> recall, std::optional<int64_t> ef,
             bool include_self) {
  return index
      .search(array_of(queries), k,
              {recall, ef, array_of(entry), array_of(allow), array_of(group), array_of(exclude),
               include_self, call})
      .stats;
}

}  // namespace

void bind_graph(nb::module_& module) {
  using namespace nb::literals;
  const nb::call_guard<ReleaseGil> release;
  const nb::class_<GraphIndex, Index> index_class(module, "GraphIndex");
  module.def("build_graph", &build, "call"_a, "data"_a, "ids"_a.none(), "groups"_a.none(),
             "metric"_a, "p"_a.none(), "copy"_a, "degree"_a, "seed"_a, release);
  module.def("graph_from_csr", &from_csr, "call"_a, "data"_a, "offsets"_a, "neighbors"_a,
             "ids"_a.none(), "groups"_a.none(), "metric"_a, "p"_a.none(), "copy"_a, "entry"_a,
             release);
  module.def("search_graph", &search, "call"_a, "index"_a, "queries"_a.none(), "allow"_a.none(),
             "group"_a.none(), "exclude"_a.none(), "entry"_a.none(), "k"_a, "recall"_a.none(),
             "ef"_a.none(), "include_self"_a, release);
  module.def(
      "calibrate",
      [](const CallOptions& call, GraphIndex& index, const View& queries) {
        index.calibrate(queries.array, call);
      },
      release);
  module.def(
      "copy_index",
      [](const CallOptions& call, const GraphIndex& index) { return index.to(call.device, call); },
      release);
}

}  // namespace nearmost::python
