// knn: one exact search, which encodes the rows only if that pays.
#include "core/element.hpp"
#include "nearmost/search.hpp"
#include "runtime/choice.hpp"
#include "search/request.hpp"

namespace nearmost {
namespace {

// More pieces leave less of the search to run after the upload, and each has rounds of its own.
constexpr int64_t kMostPieces = 8;
constexpr int64_t kLeastPieceBytes = int64_t{128} << 20;
// With fewer queries there is next to no search to hide.
constexpr int64_t kLeastQueries = 1024;

/// Each piece of the rows is on its way to the device while the one before it is searched.
void search_while_uploading(Call& call, const Input& data, Formula formula, int64_t pieces,
                            const Request& request, SearchResult& result) {
  const Buffer room = call.queue().allocate(data.bytes(), Use::scratch);
  const Matrix& rows = data.matrix;
  const Matrix there{room.get(), rows.dtype, rows.count, rows.width, rows.width};
  Segments segments = bare_segments({there, nullptr}, formula,
                                    std::min(divide_up(rows.count, pieces), kSegmentRows));
  call.queue().wait();
  request.answer(call, {there, nullptr, data.memory}, result, [&](ExactSearch& search) {
    search.path = Path::sieve;
    search.prepare = [&](std::size_t place) {
      Segment& segment = segments[place];
      if (segment.is_encoded) return;
      const Matrix& piece = segment.view.rows;
      const Stopwatch stopwatch;
      move_bytes(call, call.queue(), const_cast<void*>(piece.data),
                 rows.slice(segment.view.first_row, piece.count).data,
                 bytes_of({piece.count, piece.width}, piece.dtype), &Queue::send);
      call.stats().upload_seconds += stopwatch.seconds();
      segment = encode_segment(call, segment, Use::scratch);
    };
    search_exactly(call, segments, search);
  });
}

}  // namespace

SearchResult knn(const ArrayView& data, const std::optional<ArrayView>& queries, int64_t k,
                 const KnnOptions& options) {
  const Formula formula = formula_of(options.metric, options.p);
  const Input input = check_data(data, formula.metric);
  const Request request(input.matrix, formula, queries, k, options.exclude, options.include_self);
  const Problem problem = request.problem();
  Job job{data.memory != Memory::host() || !queries ? data.memory : queries->memory,
          search_cost_of(input.matrix, problem.queries, k, formula.metric), problem.queries};
  job.cost.is_float64 |= queries && result_type(queries->dtype) == DType::float64;

  SearchResult result;
  result.stats = run_on_device(options.call, job, [&](Call& call) {
    const Path path = choose_path(options.path, problem, call.traits(), true);
    const int64_t pieces = std::min(input.bytes() / kLeastPieceBytes, kMostPieces);
    const bool is_plain_upload = data.memory == Memory::host() &&
                                 call.backend().memory() != data.memory && input.is_dense() &&
                                 stored_as(data.dtype) == data.dtype;
    if (is_plain_upload && pieces > 1 && path == Path::sieve && queries &&
        problem.queries >= kLeastQueries)
      return search_while_uploading(call, input, formula, pieces, request, result);

    const Resident rows = borrow(call, input, stored_as(data.dtype), Use::scratch);
    // Measuring finds bad rows too, if there is a query and the metric lets NaN through.
    const bool must_check = problem.queries == 0 || !is_product_metric(formula.metric);
    const Segments segments =
        segments_for(call, rows.matrix, formula, must_check ? Path::direct : path);
    request.answer(call, rows.matrix, segments, path, data.memory, result);
  });
  return result;
}

}  // namespace nearmost
