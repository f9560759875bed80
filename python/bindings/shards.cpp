// k-means over shards. Steps and replies are Python's bytes.
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <new>

#include "bindings.hpp"

namespace nearmost::python {
namespace {

std::string_view text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

std::tuple<double, int64_t, bool, std::string_view, Stats> run_kmeans(
    const CallOptions& call, const View* centres, nb::handle ask, const Shape& shape,
    std::string_view dtype, int64_t k, KMeansOptions options) {
  options.call = call;
  if (centres != nullptr) options.init = centres->array;
  const auto ask_all = [ask](const std::string& step) {
    const TakeGil gil;
    const nb::object reply =
        unless_exiting([&] { return ask(nb::bytes(step.data(), step.size())); });
    return std::string(text_of(nb::cast<nb::bytes>(reply)));
  };
  const KMeansFit fit = kmeans_over_shards(shape, dtype_named(dtype), k, ask_all, options);
  return {fit.inertia, fit.iterations, fit.converged, name_of(fit.metric), fit.stats};
}

}  // namespace

void bind_shards(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<KMeansShard>(module, "KMeansShard")
      .def(
          "__init__",
          [](KMeansShard* self, const View& rows, const View* weights, int64_t first_row, int64_t k,
             std::string_view device) {
            new (self) KMeansShard(rows.array, array_of(weights), first_row, k, device);
          },
          "rows"_a, "weights"_a.none(), "first_row"_a, "k"_a, "device"_a, nb::keep_alive<1, 2>(),
          nb::keep_alive<1, 3>())
      .def("take",
           [](KMeansShard& self, const nb::bytes& step) {
             return bytes_from([&, text = text_of(step)] { return self.take(text); });
           })
      .def("label",
           [](KMeansShard& self, const nb::bytes& step, const View& labels, const View& distances) {
             const std::string_view text = text_of(step);
             const ReleaseGil release;
             self.label(text, output_of(labels), output_of(distances));
           })
      .def_static("join", [](const std::vector<nb::bytes>& replies) {
        std::vector<std::string_view> texts(replies.size());
        std::ranges::transform(replies, texts.begin(), text_of);
        return bytes_from([&] { return KMeansShard::join(texts); });
      });
  module.def("kmeans_over_shards", &run_kmeans, "call"_a, "centres"_a.none(), "ask"_a, "shape"_a,
             "dtype"_a, "k"_a, "options"_a, nb::call_guard<ReleaseGil>());
}

}  // namespace nearmost::python
