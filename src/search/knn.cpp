// knn: one exact search, which encodes the rows only if that pays.
#include "core/element.hpp"
#include "nearmost/search.hpp"
#include "runtime/afar.hpp"
#include "runtime/choice.hpp"
#include "search/request.hpp"

namespace nearmost {
namespace {

// A search that is this large is worth starting before all of its rows have arrived.
constexpr int64_t kManyBytes = int64_t{256} << 20;
constexpr int64_t kManyQueries = 1024;

Resident rows_for(Call& call, const Input& data, const Request& request, Path path) {
  const bool overlaps = data.memory == Memory::host() && call.backend().memory() != data.memory &&
                        data.bytes() >= kManyBytes && path == Path::sieve && request.queries() &&
                        request.problem().queries >= kManyQueries;
  if (!overlaps)
    return reach(call, data, stored_as(data.matrix.dtype),
                 code_bytes(call, data.matrix.width) + kEncodingRowBytes);
  Matrix rows = data.matrix;
  rows.is_afar = true;
  return {rows, nullptr};
}

}  // namespace

SearchResult knn(const ArrayView& data, const std::optional<ArrayView>& queries, int64_t k,
                 const KnnOptions& options) {
  const Formula formula = formula_of(options.metric, options.p);
  const Input input = check_data(data, formula.metric);
  const Request request(input.matrix, formula, queries, k, options.exclude, options.include_self);
  const Problem problem = request.problem();
  const Matrix& asked = queries ? request.queries()->matrix : input.matrix;
  const Job job{data.memory != Memory::host() || !queries ? data.memory : queries->memory,
                search_cost_of(input.matrix, asked, k, formula.metric), problem.queries};

  SearchResult result;
  result.stats = run_on_device(options.call, job, [&](Call& call) {
    const Path path = choose_path(options.path, problem, call.traits(), true);
    const Resident rows = rows_for(call, input, request, path);
    if (problem.queries == 0) check_rows(call, {"data", rows.matrix}, formula.metric);
    const Segments segments = segments_for(call, rows.matrix, formula, path, problem.queries);
    request.answer(call, {.rows = rows.matrix, .home = data.memory}, result,
                   [&](LoadedSearch& loaded) {
                     loaded.search.path = path;
                     search_exactly(call, segments, loaded.search);
                   });
  });
  return result;
}

}  // namespace nearmost
