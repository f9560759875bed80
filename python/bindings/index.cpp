// What every kind of index does, and ExactIndex. Arrays reach Python through the call's allocator.
#include <nanobind/stl/filesystem.h>

#include "bindings.hpp"

namespace nearmost::python {
namespace {

using namespace nb::literals;

ExactIndex build(const CallOptions& call, const View& data, const View* ids, const View* groups,
                 std::string_view metric, std::optional<double> p, bool copy) {
  return ExactIndex(data.array,
                    {array_of(ids), array_of(groups), parse_metric(metric), p, copy, call});
}

Stats search(const CallOptions& call, const ExactIndex& index, const View* queries,
             const View* allow, const View* group, const View* exclude, int64_t k,
             bool include_self, std::string_view path) {
  return index
      .search(array_of(queries), k,
              {array_of(allow), array_of(group), array_of(exclude), include_self, parse_path(path),
               call})
      .stats;
}

Stats within(const CallOptions& call, const Index& index, const View* queries, const View* allow,
             const View* group, const View* exclude, double radius, std::optional<int64_t> limit) {
  return index
      .within(array_of(queries), radius,
              {limit, array_of(allow), array_of(group), array_of(exclude), call})
      .stats;
}

void add_rows(const CallOptions& call, Index& index, const View& vectors, const View* ids,
              const View* groups) {
  index.add(vectors.array, {array_of(ids), array_of(groups), call});
}

nb::bytes to_bytes(const CallOptions& call, const Index& index) {
  return bytes_from([&] { return index.to_bytes(call); });
}

void bind_any_index(nb::module_& module) {
  const nb::call_guard<ReleaseGil> release;
  nb::class_<Index>(module, "Index")
      .def_prop_ro("size", &Index::size)
      .def_prop_ro("width", &Index::width)
      .def_prop_ro("dtype", [](const Index& index) { return name_of(index.dtype()); })
      .def_prop_ro("metric", [](const Index& index) { return name_of(index.metric()); })
      .def_prop_ro("device", &Index::device)
      .def_prop_ro("memory_bytes", &Index::memory_bytes)
      .def_prop_ro("stats", [](const Index& index) { return index.stats(); })
      .def("contains", &Index::contains, release);
  module.def("within", &within, "call"_a, "index"_a, "queries"_a.none(), "allow"_a.none(),
             "group"_a.none(), "exclude"_a.none(), "radius"_a, "limit"_a.none(), release);
  module.def("add_rows", &add_rows, "call"_a, "index"_a, "vectors"_a, "ids"_a.none(),
             "groups"_a.none(), release);
  module.def(
      "remove",
      [](const CallOptions& call, Index& index, const View& ids) {
        return index.remove(ids.array, call);
      },
      release);
  module.def(
      "get",
      [](const CallOptions& call, const Index& index, const View& ids) {
        index.get(ids.array, call);
      },
      release);
  module.def(
      "list_ids", [](const CallOptions& call, const Index& index) { index.ids(call); }, release);
  module.def(
      "list_groups",
      [](const CallOptions& call, const Index& index) { return index.groups(call).has_value(); },
      release);
  module.def(
      "save",
      [](const CallOptions& call, const Index& index, const std::filesystem::path& path) {
        index.save(path, call);
      },
      release);
  module.def("to_bytes", &to_bytes);
}

}  // namespace

void bind_index(nb::module_& module) {
  bind_any_index(module);
  const nb::call_guard<ReleaseGil> release;
  const nb::class_<ExactIndex, Index> index_class(module, "ExactIndex");
  module.def("build_index", &build, "call"_a, "data"_a, "ids"_a.none(), "groups"_a.none(),
             "metric"_a, "p"_a.none(), "copy"_a, release);
  module.def("search", &search, "call"_a, "index"_a, "queries"_a.none(), "allow"_a.none(),
             "group"_a.none(), "exclude"_a.none(), "k"_a, "include_self"_a, "path"_a, release);
  module.def(
      "copy_index",
      [](const CallOptions& call, const ExactIndex& index) { return index.to(call.device, call); },
      release);
}

}  // namespace nearmost::python
