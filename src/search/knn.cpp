// knn: one exact search, which encodes the rows only if that pays.
#include "core/element.hpp"
#include "nearmost/search.hpp"
#include "runtime/choice.hpp"
#include "search/request.hpp"

namespace nearmost {

SearchResult knn(const ArrayView& data, const std::optional<ArrayView>& queries, int64_t k,
                 const KnnOptions& options) {
  const Formula formula = formula_of(options.metric, options.p);
  const Input input = check_data(data, formula.metric);
  const Request request(input.matrix, formula, queries, k, options.exclude, options.include_self);
  const Problem problem = request.problem();
  const Job job{data.memory != Memory::host() || !queries ? data.memory : queries->memory,
                static_cast<double>(input.bytes() + (queries ? request.queries()->bytes() : 0)),
                static_cast<double>(problem.queries) * static_cast<double>(data.size()) *
                    search_cost(formula.metric),
                problem.queries};

  SearchResult result;
  result.stats = run_on_device(options.call, job, [&](Call& call) {
    const Resident rows = borrow(call, input, stored_as(data.dtype), Use::scratch);
    const Path path = choose_path(options.path, problem, call.traits(), true);
    // Measuring finds bad rows too, if there is a query and the metric lets NaN through.
    const bool must_check = problem.queries == 0 || !is_product_metric(formula.metric);
    const Segments segments =
        segments_for(call, rows.matrix, formula, must_check ? Path::direct : path);
    request.answer(call, rows.matrix, segments, path, data.memory, result);
  });
  return result;
}

}  // namespace nearmost
