// The vector operations. Results reach Python through the call's allocator, or in `out`.
#include "bindings.hpp"

namespace nearmost::python {
namespace {

template <Array (*Map)(const ArrayView&, const MapOptions&)>
void map_one(const CallOptions& call, const View& x, const View* out) {
  Map(x.array, {output_of(out), call});
}

void run_add(const CallOptions& call, const View& a, const View& b, const View* out) {
  add(a.array, b.array, {output_of(out), call});
}

void run_scale(const CallOptions& call, const View& x, const View* out, double factor) {
  scale(x.array, factor, {output_of(out), call});
}

void run_dot(const CallOptions& call, const View& a, const View& b) { dot(a.array, b.array, call); }

void run_topk(const CallOptions& call, const View& scores, int64_t k, bool largest) {
  topk(scores.array, k, {largest, call});
}

void run_pool(const CallOptions& call, const View& tokens, const View* mask, std::string_view mode,
              bool normalize) {
  pool(tokens.array, array_of(mask), {parse_pool_mode(mode), normalize, call});
}

void run_matmul(const CallOptions& call, const View& a, const View& b, std::string_view precision) {
  matmul(a.array, b.array, {parse_precision(precision), call});
}

void run_pairwise(const CallOptions& call, const View& a, const View* b, const View* out,
                  std::string_view metric, std::optional<double> p, std::string_view precision) {
  pairwise(a.array, array_of(b),
           {parse_metric(metric), p, parse_precision(precision), output_of(out), call});
}

}  // namespace

void bind_ops(nb::module_& module) {
  using namespace nb::literals;
  const nb::call_guard<ReleaseGil> release;
  const auto out = "out"_a.none();
  module.def("normalize", &map_one<normalize>, "call"_a, "x"_a, out, release);
  module.def("softmax", &map_one<softmax>, "call"_a, "x"_a, out, release);
  module.def("relu", &map_one<relu>, "call"_a, "x"_a, out, release);
  module.def("add", &run_add, "call"_a, "a"_a, "b"_a, out, release);
  module.def("scale", &run_scale, "call"_a, "x"_a, out, "factor"_a, release);
  module.def("dot", &run_dot, release);
  module.def("topk", &run_topk, release);
  module.def("pool", &run_pool, "call"_a, "tokens"_a, "mask"_a.none(), "mode"_a, "normalize"_a,
             release);
  module.def("matmul", &run_matmul, release);
  module.def("pairwise", &run_pairwise, "call"_a, "a"_a, "b"_a.none(), out, "metric"_a,
             "p"_a.none(), "precision"_a, release);
}

}  // namespace nearmost::python
