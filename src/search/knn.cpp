// knn: one exact search, which encodes the rows only if that pays.
#include "core/element.hpp"
#include "nearmost/search.hpp"
#include "runtime/choice.hpp"
#include "search/request.hpp"

namespace nearmost {

SearchResult knn(const ArrayView& data, const std::optional<ArrayView>& queries, int64_t k,
                 const KnnOptions& options) {
  const Input input = check_data(data);
  const Request request(input.matrix, queries, k, {options.exclude, options.include_self});
  const Problem problem = request.problem();
  const Job job{data.memory != Memory::host() || !queries ? data.memory : queries->memory,
                static_cast<double>(input.bytes() + (queries ? request.queries()->bytes() : 0)),
                static_cast<double>(problem.queries) * static_cast<double>(data.size()),
                problem.queries};

  SearchResult result;
  result.stats = run_on_device(options.call, job, [&](Call& call) {
    const Resident rows = borrow(call, input, stored_as(data.dtype), Use::scratch);
    const Path path = choose_path(options.path, problem, call.traits(), true);
    Segments segments = bare_segments(rows, options.metric);
    // Measuring finds bad rows too, but with no queries nothing is measured.
    if (path != Path::exhaustive || problem.queries == 0) {
      for (Segment& segment : segments) segment = encode_segment(call, segment, Use::scratch);
    }
    request.answer(call, rows.matrix, segments, options.metric, path, data.memory, result);
  });
  return result;
}

}  // namespace nearmost
