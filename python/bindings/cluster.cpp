// k-means. Arrays reach Python through the call's allocator, so these return only the rest.
#include <nanobind/stl/tuple.h>

#include <new>

#include "bindings.hpp"

namespace nearmost::python {
namespace {

using Outcomes = std::tuple<std::vector<double>, std::vector<int64_t>, std::vector<bool>>;

std::tuple<Outcomes, std::string_view, Stats> run_kmeans(const CallOptions& call, const View& data,
                                                         const View* centres, const View* weights,
                                                         std::optional<int64_t> max_samples,
                                                         int64_t k, KMeansOptions options) {
  options.weights = array_of(weights);
  options.max_samples = max_samples;
  options.call = call;
  if (centres != nullptr) options.init = centres->array;
  const KMeansFit fit = kmeans(data.array, k, options);
  Outcomes outcomes;
  for (const KMeansOutcome& outcome : fit.problems) {
    std::get<0>(outcomes).push_back(outcome.inertia);
    std::get<1>(outcomes).push_back(outcome.iterations);
    std::get<2>(outcomes).push_back(outcome.converged);
  }
  return {outcomes, name_of(fit.metric), fit.stats};
}

void predict(const CallOptions& call, const View& rows, const View& centres,
             std::string_view metric) {
  nearest_centers(rows.array, centres.array, parse_metric(metric), call);
}

}  // namespace

void bind_cluster(nb::module_& module) {
  using namespace nb::literals;
  const nb::call_guard<ReleaseGil> release;
  nb::class_<KMeansOptions>(module, "KMeansOptions")
      .def("__init__",
           [](KMeansOptions* self, std::string_view metric, std::string_view init, int64_t n_init,
              int64_t max_iter, double tol, int64_t seed, std::string_view path) {
             new (self) KMeansOptions{.metric = parse_metric(metric),
                                      .init = parse_init(init),
                                      .n_init = n_init,
                                      .max_iter = max_iter,
                                      .tol = tol,
                                      .seed = static_cast<uint64_t>(seed),
                                      .path = parse_path(path)};
           });
  module.def("kmeans", &run_kmeans, "call"_a, "data"_a, "centres"_a.none(), "weights"_a.none(),
             "max_samples"_a.none(), "k"_a, "options"_a, release);
  module.def("predict", &predict, release);
}

}  // namespace nearmost::python
